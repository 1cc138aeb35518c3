"""The files that Assay writes: atomically, with which permissions, and under which names."""
