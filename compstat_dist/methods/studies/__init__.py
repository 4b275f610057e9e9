"""One analysis of many items: `for_each`, and `sbc` and `performance`, which build on it.

An *item* is a data set or a scenario. A *cell* is one replicate of one item, and has the number
`item * replicates + replicate`. Its *outcome* is what one call of the user's function gave.
"""
