/* The decoder of shared/networks/ldpc.py, some twenty times faster, for training.thresholds.
 *
 * It decodes LANES blocks at once, and its messages are odds, P(right) / P(wrong), which need no
 * logarithm. The code is linear, so the word that was sent does not matter.
 */
#include <stdlib.h>
#include <string.h>

#define LANES 16
#define MOST_DEGREE 32
typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int Mask __attribute__((vector_size(4 * LANES)));
#define WHERE(mask, yes, no) ((Floats)(((mask) & (Mask)(yes)) | (~(mask) & (Mask)(no))))

/* `starts` and `bit_of` are the checks as a CSR matrix, and `odds` is [batches, bits, LANES].
 * `right`, [batches, LANES], gets whether the first `message_bits` of each block came out right. */
void decode(int checks, const int *starts, const int *bit_of, int bits, int message_bits,
            int iterations, int batches, const float *odds, char *right) {
    const Floats one = (Floats){0} + 1, most = one * 1e30f, least = one * 1e-30f;
    const size_t edges = starts[checks], size = bits * sizeof one;
    Floats *messages = aligned_alloc(sizeof one, edges * sizeof one + 2 * size);
    for (int batch = 0; batch < batches; batch++, odds += bits * LANES) {
        Floats *beliefs = messages + edges, *next = beliefs + bits;
        Mask done = {0}, wrong = {0};
        memcpy(beliefs, odds, size);
        for (size_t edge = 0; edge < edges; edge++) messages[edge] = one;
        for (int turn = 0, left = LANES; turn < iterations && left; turn++) {
            memcpy(next, odds, size);
            for (int check = 0; check < checks; check++) {
                Floats leans[MOST_DEGREE], product = one - 1e-6f;
                for (int edge = starts[check], n = 0; edge < starts[check + 1]; edge++, n++) {
                    Floats belief = beliefs[bit_of[edge]], own = messages[edge];
                    leans[n] = WHERE(belief == own, one * 1e-9f, (belief - own) / (belief + own));
                    product *= leans[n];
                }
                for (int edge = starts[check], n = 0; edge < starts[check + 1]; edge++, n++) {
                    messages[edge] = (leans[n] + product) / (leans[n] - product);
                    Floats belief = next[bit_of[edge]] * messages[edge];
                    belief = WHERE(belief > most, most, belief);
                    next[bit_of[edge]] = WHERE(belief < least, least, belief);
                }
            }
            Floats *newest = next;
            next = beliefs, beliefs = newest;
            wrong = (Mask){0};
            for (int bit = 0; bit < message_bits; bit++) wrong |= beliefs[bit] < one;
            Mask any = wrong;
            for (int bit = message_bits; bit < bits; bit++) any |= beliefs[bit] < one;
            done |= ~any, left = 0;
            for (int lane = 0; lane < LANES; lane++) left += !done[lane];
        }
        for (int lane = 0; lane < LANES; lane++) *right++ = done[lane] || !wrong[lane];
    }
    free(messages);
}
