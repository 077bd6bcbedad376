"""Decode a stimulus from simulated EEG at every time point, and test when that beats chance.

Run `python examples/decoding.py [picture.png]`.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter

import gda

rng = np.random.default_rng(0)
times, y = np.linspace(-0.2, 0.79, 100), np.array(["face", "house"]).repeat(100)

# Noise that is smooth over channels and time. Faces add a brief pattern, then a lasting one.
X = 3 * gaussian_filter(rng.normal(size=(200, 48, 100)), (0, 1.5, 2))
X += 0.5 * rng.normal(size=X.shape)
brief, lasting = np.exp(-(((times - 0.17) / 0.04) ** 2)), np.exp(-(((times - 0.5) / 0.17) ** 4))
X[y == "face"] += 0.22 * rng.normal(size=(48, 2)) @ np.array([brief, 0.7 * lasting])

lda = gda.LDA(shrinkage="auto")
over_time = gda.cross_validate(lda, X, y, permutations=199, random_state=0)
across_time = gda.cross_validate(lda, X, y, scoring="roc_auc", generalize=True)
print(over_time)

is_clear = over_time.p_value_corrected <= 0.05
before, after = is_clear[times < 0].mean(), is_clear[times > 0].mean()
print(f"\nAbove chance at {before:.0%} of the times before the stimulus, and {after:.0%} after it")

figure, (left, right) = plt.subplots(
    1, 2, figsize=(11, 4), width_ratios=[3, 2], layout="constrained"
)
over_time.plot(times, left).set_xlabel("time (s)")
across_time.plot(times, right).set_title("Generalisation across time")

if sys.argv[1:]:
    figure.savefig(sys.argv[1], dpi=80)
else:
    plt.show()
