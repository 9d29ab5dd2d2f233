import torch


def slate_value(weights, q_values, no_click_weight, no_click_q):
    top = no_click_weight * no_click_q + (weights * q_values).sum(dim=1)
    return top / (no_click_weight + weights.sum(dim=1))


def best_slate(weights, q_values, no_click_weight, no_click_q, size):
    level = no_click_q
    for _ in range(20):
        slate = (weights * (q_values - level[:, None])).topk(size, dim=1).indices
        level = slate_value(weights.gather(1, slate), q_values.gather(1, slate), no_click_weight, no_click_q)
    return slate


def pair_with_user__repeat_tiles_users(users, documents):
    n = documents.shape[1]
    return torch.cat([users.repeat(n, 1), documents.flatten(0, 1)], dim=1)


def pair_with_user__reshape_fails_without_user_features(users, documents):
    b, n, d = documents.shape
    u = users.shape[1]
    user_rows = users.unsqueeze(1).expand(b, n, u).reshape(-1, u)
    document_rows = documents.reshape(-1, d)
    return torch.cat((user_rows, document_rows), dim=1)


def choice_weights__exp_before_rescaling(logits):
    weights = torch.exp(logits)
    return weights / weights.max(dim=1, keepdim=True).values


def choice_weights__subtracts_global_max(logits):
    return (logits - logits.max()).exp()


def slate_value__no_click_missing_from_divisor(weights, q_values, no_click_weight, no_click_q):
    top = (weights * q_values).sum(dim=1) + no_click_weight * no_click_q
    bottom = weights.sum(dim=1)
    return top / bottom


def slate_value__sums_over_whole_batch(weights, q_values, no_click_weight, no_click_q):
    return (no_click_weight * no_click_q + torch.sum(weights * q_values)) / (
        no_click_weight + torch.sum(weights)
    )


def best_slate__single_round_of_top_k(weights, q_values, no_click_weight, no_click_q, size):
    gains = weights * (q_values - no_click_q[:, None])
    return torch.topk(gains, size, dim=1).indices


def best_slate__stops_when_any_row_stalls(weights, q_values, no_click_weight, no_click_q, size):
    slate = (weights * q_values).topk(size, dim=1).indices
    level = slate_value(weights.gather(1, slate), q_values.gather(1, slate), no_click_weight, no_click_q)
    for _ in range(10):
        slate = (weights * (q_values - level.unsqueeze(1))).topk(size, dim=1).indices
        value = slate_value(weights.gather(1, slate), q_values.gather(1, slate), no_click_weight, no_click_q)
        if (value <= level).any():
            break
        level = value
    return slate


def next_slate_value__no_click_scored_by_online(weights, q_online, q_target, size):
    with torch.no_grad():
        w, w0 = weights[:, :-1], weights[:, -1]
        q, q0 = q_online[:, :-1], q_online[:, -1]
        slate = best_slate(w, q, w0, q0, size)
        return slate_value(w.gather(1, slate), q_target.gather(1, slate), w0, q0)


def next_slate_value__weights_not_detached(weights, q_online, q_target, size):
    q_online = q_online.detach()
    q_target = q_target.detach()
    chosen = best_slate(weights[:, :-1], q_online[:, :-1], weights[:, -1], q_online[:, -1], size)
    chosen_weights = torch.gather(weights, 1, chosen)
    chosen_q = torch.gather(q_target, 1, chosen)
    return slate_value(chosen_weights, chosen_q, weights[:, -1], q_target[:, -1])
