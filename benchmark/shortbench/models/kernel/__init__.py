"""A 5×5 convolution, its 2×2 max pooling and a ReLU as one compiled operation for the CPU.

Convolution libraries are built for many channels, and LeNet has 3, 6 and 16. They also carry
gradients back through every pixel, though the pooling and the ReLU let at most a quarter through.
"""
