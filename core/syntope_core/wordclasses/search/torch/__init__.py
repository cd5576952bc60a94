"""The search in torch, for a GPU. The same code runs on a CPU, where tests hold it to the kernels.

The classes, every table and the contexts stay on the device from block to block. Only a few scores
for each word, the moves, and the changes that they make go to and from the host.
"""
