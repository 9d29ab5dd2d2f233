import torch


def taken_q__rebuilt_tensor_loses_gradient(q_values, actions):
    picked = [q_values[i, actions[i]].item() for i in range(len(actions))]
    return torch.tensor(picked)


def taken_q__slice_instead_of_row_indices(q_values, actions):
    return q_values[:, actions]


def td_target__not_detached(rewards, next_values, terminated, gamma):
    return torch.where(terminated, rewards, rewards + gamma * next_values)


def td_target__zeroes_callers_values_through_detach(rewards, next_values, terminated, gamma):
    future = next_values.detach()
    future[terminated] = 0
    return rewards + gamma * future


def huber_loss__jump_where_pieces_meet(predictions, targets):
    error = (predictions - targets).abs()
    return torch.where(error <= 1, 0.5 * error**2, error)


def huber_loss__condition_without_abs(predictions, targets):
    delta = predictions - targets
    parabola = 0.5 * delta**2
    line = torch.abs(delta) - 0.5
    return torch.where(delta < 1, parabola, line)


def gradient_step__clips_before_backward(loss, optimizer, clip):
    optimizer.zero_grad()
    clip()
    loss.backward()
    optimizer.step()


def gradient_step__never_clears_gradients(loss, optimizer, clip):
    loss.backward()
    clip()
    optimizer.step()
