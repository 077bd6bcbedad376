"""From a formula and rows to results.

Each of the public `methods` names its `outputs`. A model is `scorable`: it checks the input, and
keeps a `scorer` for each set of outputs, which runs a plan from `packing` over the rows. Two
scorers do more before they call that one: `local` for classes that lie far apart, and
`incomplete` for rows that lack values.
"""
