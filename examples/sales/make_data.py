"""Writes sales.csv, with 200,000 rows, and stores.db. They are the same on every run."""

import csv
import sqlite3
from contextlib import closing
from datetime import date, timedelta

REGIONS = ["north", "south", "east", "west"]
STORES = 37

with open("sales.csv", "w", newline="", encoding="utf-8") as file:
    writer = csv.writer(file)
    writer.writerow(["order", "day", "store", "quantity", "cents_each"])
    for order in range(1, 200_001):
        day = date(2026, 1, 1) + timedelta(days=order % 365)
        writer.writerow([order, day, order * 7 % STORES, order % 5 + 1, 199 + order * 31 % 4800])

with closing(sqlite3.connect("stores.db")) as database, database:
    database.execute("DROP TABLE IF EXISTS stores")
    database.execute("CREATE TABLE stores (id INTEGER PRIMARY KEY, region TEXT)")
    database.executemany(
        "INSERT INTO stores VALUES (?, ?)", [(store, REGIONS[store % 4]) for store in range(STORES)]
    )
