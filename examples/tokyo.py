"""A day that is odd in neither its low nor its high temperature, but is in the two together.

python examples/tokyo.py    # writes tokyo.png
"""

from datetime import date

import matplotlib.pyplot as plt
import polars as pl

import offkilter as ok

# Tokyo, 1 to 18 January 2017, in degrees Celsius (Japan Meteorological Agency).
LOW = "2.0 3.8 3.5 3.6 3.7 1.5 0.1 1.6 3.8 3.5 3.9 0.7 1.4 -1.3 -2.3 -2.0 0.7 1.1"
HIGH = "13.8 13.3 13.7 14.0 10.4 8.8 8.7 6.0 11.1 12.7 11.0 12.1 12.7 6.3 4.7 8.0 10.9 10.3"
days = pl.DataFrame(
    {
        "day": pl.date_range(date(2017, 1, 1), date(2017, 1, 18), eager=True),
        "low": map(float, LOW.split()),
        "high": map(float, HIGH.split()),
    }
)
EIGHTH = 7

# Eighteen days are few, hence the generous alpha.
model = ok.Hotelling(alpha=0.14, limit="f")
for columns in ["low"], ["high"], ["low", "high"]:
    model.fit(days.select("day", *columns))
    # A table that is passed in is judged as new rows. Without one, Phase I limits apply.
    as_new, as_fitted = model.check(days)["p_value"][EIGHTH], model.check()["p_value"][EIGHTH]
    name = " and ".join(columns)
    print(f"8 January, {name}: p = {as_new:.3f} as a new row, {as_fitted:.3f} as a fitted one")
print(model.check(days)["reason"][EIGHTH])

figure, axes = plt.subplot_mosaic("AB;AC", figsize=(13, 6), layout="constrained")
ok.plot.scatter(model, days, ax=axes["A"]).set_title("Tokyo, January 2017 (°C)")
ok.plot.control_chart(model, days, time="day", ax=axes["B"])
ok.plot.blame(model, days, EIGHTH, ax=axes["C"])
figure.savefig("tokyo.png")
