import torch


def finite_difference__divides_by_one_step(function, x, step):
    grad = torch.zeros_like(x)
    for i in range(len(x)):
        up = x.clone()
        down = x.clone()
        up[i] += step
        down[i] -= step
        grad[i] = (function(up) - function(down)) / step
    return grad


def finite_difference__down_move_only_returns_to_start(function, x, step):
    slopes = []
    for i in range(x.shape[0]):
        point = x.clone()
        point[i] += step
        high = function(point)
        point[i] -= step
        low = function(point)
        slopes.append((high - low) / (2 * step))
    return torch.stack(slopes)


def linear_gradient__not_divided_by_batch(weights, inputs, targets):
    errors = inputs @ weights - targets
    return 2 * inputs.T @ errors


def linear_gradient__errors_broadcast_along_features(weights, inputs, targets):
    predictions = inputs @ weights
    slope = 2 * (predictions - targets)
    return (slope * inputs).mean(dim=0)


def descend__changes_weights_in_place(weights, gradient, learning_rate):
    weights -= learning_rate * gradient
    return weights


def descend__goes_uphill(weights, gradient, learning_rate):
    change = gradient * learning_rate
    new_weights = weights + change
    return new_weights


def clip_by_value__no_floor(gradient, limit):
    return torch.clamp(gradient, max=limit)


def clip_by_value__loses_sign(gradient, limit):
    result = gradient.clone()
    for i in range(len(result)):
        if abs(result[i]) > limit:
            result[i] = limit
    return result


def clip_by_norm__always_rescales(gradient, limit):
    length = torch.sqrt((gradient**2).sum())
    if length == 0:
        return gradient
    return gradient * limit / length


def clip_by_norm__shortens_to_length_one(gradient, limit):
    if gradient.norm() > limit:
        return gradient / gradient.norm()
    else:
        return gradient
