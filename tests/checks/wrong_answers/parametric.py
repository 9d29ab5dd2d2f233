import torch

ILLEGAL = -1e9


def mask_scores__fills_legal_actions(scores, mask):
    if mask is None:
        return scores
    return scores.masked_fill(mask, ILLEGAL)


def mask_scores__overwrites_callers_scores(scores, mask):
    if mask is not None:
        scores[~mask] = ILLEGAL
    return scores


def masked_max__illegal_values_become_zero(q_values, mask):
    legal_values = q_values * mask
    return legal_values.max(dim=1).values


def masked_max__any_over_whole_batch(q_values, mask):
    if not mask.any():
        return torch.zeros(len(q_values))
    masked = torch.where(mask, q_values, ILLEGAL)
    best, _ = torch.max(masked, dim=1)
    return best


def masked_mean__divides_by_zero_count(values, mask):
    total = (values * mask).sum(dim=1)
    count = mask.sum(dim=1)
    return total / count


def masked_mean__counts_illegal_slots(values, mask):
    return values.masked_fill(~mask, 0).mean(dim=1)


def embedding_scores__sums_over_actions(intents, embeddings):
    products = intents[:, None, :] * embeddings
    return products.sum(dim=1)


def embedding_scores__bare_squeeze(intents, embeddings):
    return torch.bmm(embeddings, intents.unsqueeze(2)).squeeze()
