"""Opens a CSV file as the docs advise, and prints each name's calls and self time as JSON."""

import json
import sys

import duckdb
import pandas

path = sys.argv[1]
query = f"select name, sum(count), sum(self_ns) from '{path}' group by name"
in_duckdb = {name: [count, ns] for name, count, ns in duckdb.execute(query).fetchall()}
sums = pandas.read_csv(path).groupby("name")[["count", "self_ns"]].sum()
in_pandas = {name: [int(count), int(ns)] for name, count, ns in sums.itertuples()}
print(json.dumps({"duckdb": in_duckdb, "pandas": in_pandas}))
