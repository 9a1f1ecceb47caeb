/* One frame of features, from the parameters that `edge-aec export --out model.h` writes.
 * It is a reference to check a port against: replace the plain transform with your board's FFT.
 */
#include <math.h>

#include "model.h"

/* EDGE_AEC_WINDOW samples, with a full scale of 1, to EDGE_AEC_BINS features. */
void edge_aec_features(const float *samples, float *features) {
  const double turn = 2 * acos(-1);
  double mean = 0, power[EDGE_AEC_FFT / 2 + 1];
  for (int n = 0; n < EDGE_AEC_WINDOW; n++) mean += (double)samples[n] / EDGE_AEC_WINDOW;

  for (int k = 0; k <= EDGE_AEC_FFT / 2; k++) {
    double real = 0, imaginary = 0;
    for (int n = 0; n < EDGE_AEC_WINDOW; n++) {
      double value = (samples[n] - mean) * (0.5 - 0.5 * cos(turn * n / EDGE_AEC_WINDOW));
      real += value * cos(turn * k * n / EDGE_AEC_FFT);
      imaginary += value * sin(turn * k * n / EDGE_AEC_FFT);
    }
    power[k] = (real * real + imaginary * imaginary) / EDGE_AEC_FFT;
  }

  const float *weight = edge_aec_mel_weights;
  for (int bin = 0; bin < EDGE_AEC_BINS; bin++) {
    double energy = EDGE_AEC_FLOOR;
    for (int k = 0; k < edge_aec_mel_length[bin]; k++)
      energy += *weight++ * power[edge_aec_mel_first[bin] + k];
    features[bin] = log(energy);
  }
}
