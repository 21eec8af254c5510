// The voice's spectrum. sample_game/spectrum.py has the same arithmetic in numpy, for machines with no CUDA.

// One thread for each bin of a Fourier transform. There are so few that the direct sum beats planning an FFT.
extern "C" __global__ void measure(const float* samples, int count, float* power, int bins) {
    int bin = blockIdx.x * blockDim.x + threadIdx.x;
    if (bin >= bins) return;
    const float step = 6.28318530718f / count;
    float real = 0.0f, imaginary = 0.0f;
    for (int i = 0; i < count; ++i) {
        float windowed = samples[i] * (0.5f - 0.5f * cosf(step * i));
        float angle = step * (bin * i % count);  // A float loses precision on many turns of the circle.
        real += windowed * cosf(angle);
        imaginary -= windowed * sinf(angle);
    }
    float scale = 4.0f / count;  // A sine of full scale gives 1.
    power[bin] = (real * real + imaginary * imaginary) * scale * scale;
}

// One thread for each bar. `heights` is the GL buffer that is drawn: a bar jumps up, and sinks by `keep`.
extern "C" __global__ void settle(const float* power, const int* edges, float* heights, int bars, float range_db,
                                  float keep) {
    int bar = blockIdx.x * blockDim.x + threadIdx.x;
    if (bar >= bars) return;
    float peak = 1e-12f;
    for (int bin = edges[bar]; bin < edges[bar + 1]; ++bin) peak = fmaxf(peak, power[bin]);
    float height = fminf(1.0f, fmaxf(0.0f, 1.0f + 10.0f * log10f(peak) / range_db));
    heights[bar] = fmaxf(height, heights[bar] * keep);
}
