"""One module for each experiment of `zoo.reproduce`; a name that starts with `_` is not one.

A module has a docstring, which opens its section of the report; `SEEDS`, how many it runs by
default; and `run(lab: zoo.lab.Lab)`, which declares its runs, draws its figures and checks claims.
"""
