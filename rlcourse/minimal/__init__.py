"""Whole agents, one to a file. Each needs only PyTorch and Gymnasium: copy it anywhere, and run it.

Each has `train(env_id, gamma, steps, seed)`, which returns an agent with `act(observation)`.
"""
