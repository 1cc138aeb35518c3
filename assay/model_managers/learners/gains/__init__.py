"""Models of what each action gains over the logger's usual one, which `BoostedTrees`, `PolicyTree` and `Auto` share.

With m the reward's level in a state, s its spread there and e the logger's probabilities, they fit g in

    reward - m(x) = s(x) * (g(x, action) - sum over a of e(x, a) * g(x, a)) + noise

by weighted least squares: the R-loss of Nie and Wager (2021). Errors in m and e reach g only as a product. Effects on
sales or clicks grow with their level, so g is simpler than the gain s * g, and it ranks the actions alike.
"""
