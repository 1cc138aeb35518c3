"""Graph capture: record the tensor operations of one call, and replay them without Python or autograd in between.

Half of a small network's update is that overhead. A replay runs the recorded kernels, so it gives the same bits.
"""
