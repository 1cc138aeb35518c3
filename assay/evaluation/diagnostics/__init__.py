"""Tests of the assumptions on which an estimate rests."""
