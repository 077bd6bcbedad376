"""Recover an AES key from simulated power traces, with a Gaussian template for each byte.

Run `python examples/template_attack.py [picture.png]`.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import gda


def aes_sbox():
    """The inverse in AES's field of 256 elements, then its affine map."""
    powers = [1]  # of 3, which generates the field
    while len(powers) < 255:
        last = powers[-1]
        powers.append(last ^ last << 1 ^ 0x11B * (last >> 7))
    inverse = np.zeros(256, int)
    inverse[powers] = np.roll(powers[::-1], 1)
    spread = np.bitwise_xor.reduce([inverse << shift for shift in range(5)])
    return ((spread ^ spread >> 8 ^ 0x63) & 0xFF).astype(np.uint8)


SBOX, rng = aes_sbox(), np.random.default_rng(0)
LEAKS = rng.normal(6, 3, (16, 8, 6)) * np.hanning(8)[1:-1]  # by byte, bit and sample


def measure(values):
    """Traces of 400 samples, in which the bits of each of 16 bytes show for a moment."""
    traces = rng.normal(0, 20, (len(values), 400)) + rng.normal(0, 30, (len(values), 1))
    for byte, leak in enumerate(LEAKS):
        bits = np.unpackbits(values[:, byte, None], axis=1)
        traces[:, 12 + 24 * byte :][:, :6] += bits @ leak
    return traces.round().astype(np.int16)


# On a device of one's own, the values after the first S-box are known.
values = rng.integers(256, size=(40_000, 16), dtype=np.uint8)
traces = measure(values)
snr = gda.snr(traces, values)
# Beside the samples that leak, a few that do not let each model cancel the noise that all share.
columns = [np.r_[ranked[-6:], ranked[:10]] for ranked in snr.argsort(axis=1)]
templates = gda.Batched(gda.LDA(rank=4, priors="uniform"), columns).fit(traces, values)

# On the target only the plaintexts are. Each guess at a key byte implies a value for each trace.
key = rng.integers(256, size=16, dtype=np.uint8)
plaintexts = rng.integers(256, size=(200, 16), dtype=np.uint8)
log_proba = templates.predict_log_proba(measure(SBOX[plaintexts ^ key]))
implied = SBOX[plaintexts[:, :, None] ^ np.arange(256)]
evidence = np.take_along_axis(log_proba, implied, axis=2).cumsum(axis=0)  # (traces, bytes, guesses)
ranks = 1 + (evidence > evidence[:, range(16), key, None]).sum(axis=2)
for n in 10, 50, 200:
    print(f"After {n} traces, {(ranks[n - 1] == 1).mean():.0%} of the key's bytes are right")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
left.plot(snr.T, linewidth=1)
left.set(title="Where each byte leaks", xlabel="sample", ylabel="signal-to-noise ratio")
right.loglog(np.arange(1, 201), ranks, color="C0", alpha=0.5, linewidth=1)
right.set(title="Rank of each true key byte", xlabel="traces of the target", ylabel="rank of 256")

if sys.argv[1:]:
    figure.savefig(sys.argv[1], dpi=80)
else:
    plt.show()
