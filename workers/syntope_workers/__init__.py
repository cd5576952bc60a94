"""Ray: starting it, shard tasks and the actor pool. Workers move data; the core computes."""

import os

# On a GPU, torch 2.13 sends some operations to Triton, which needs a C compiler at run time. One is
# the batched outer product in a model's rotary positions. This keeps torch's built-in kernels. It
# is read when torch is imported, which in a worker is always later than this package.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
