using System;

namespace Sparring
{
    /// <summary>One step of a policy's graph. It writes <see cref="Size"/> numbers of a work area, from <see cref="Place"/> on.</summary>
    internal sealed class Operation
    {
        /// <summary>In the order in which the file numbers them.</summary>
        public enum Kind
        {
            State, Mask, Normals, Uniforms, Constant, Normalise, Dense, Slice, Concatenate,
            Add, Multiply, Minimum, Maximum, Exp, Tanh, Relu, Swish, Masked, ArgMax, Draw,
        }

        public readonly int Size;
        public readonly int Place;

        private readonly Kind kind;
        private readonly int start;
        private readonly Operation[] operands;
        private readonly float[] numbers;

        public Operation(Kind kind, int size, int place, int start, Operation[] operands, float[] numbers)
        {
            this.kind = kind;
            Size = size;
            Place = place;
            this.start = start;
            this.operands = operands;
            this.numbers = numbers;
        }

        public Span<double> In(double[] work) => new Span<double>(work, Place, Size);

        public void Run(double[] work, float[] state, bool[] mask, Random random)
        {
            Span<double> y = In(work);
            Span<double> x = operands.Length > 0 ? operands[0].In(work) : default;
            Span<double> other = operands.Length > 1 ? operands[1].In(work) : default;
            switch (kind)
            {
                case Kind.State: for (int i = 0; i < Size; i++) y[i] = state[start + i]; break;
                case Kind.Mask: for (int i = 0; i < Size; i++) y[i] = mask == null || mask[start + i] ? 1 : 0; break;
                case Kind.Normals: for (int i = 0; i < Size; i++) y[i] = random == null ? 0 : Normal(random); break;
                case Kind.Uniforms: for (int i = 0; i < Size; i++) y[i] = random?.NextDouble() ?? 0; break;
                case Kind.Constant: for (int i = 0; i < Size; i++) y[i] = numbers[i]; break;
                case Kind.Normalise: for (int i = 0; i < Size; i++) y[i] = Normalised(x[i], i); break;
                case Kind.Dense: for (int i = 0; i < Size; i++) y[i] = numbers[Size * x.Length + i] + Dot(i * x.Length, work); break;
                case Kind.Slice: x.Slice(start, Size).CopyTo(y); break;
                case Kind.Concatenate: Concatenate(work); break;
                case Kind.Add: for (int i = 0; i < Size; i++) y[i] = x[i] + other[i]; break;
                case Kind.Multiply: for (int i = 0; i < Size; i++) y[i] = x[i] * other[i]; break;
                case Kind.Minimum: for (int i = 0; i < Size; i++) y[i] = Math.Min(x[i], other[i]); break;
                case Kind.Maximum: for (int i = 0; i < Size; i++) y[i] = Math.Max(x[i], other[i]); break;
                case Kind.Exp: for (int i = 0; i < Size; i++) y[i] = Math.Exp(x[i]); break;
                case Kind.Tanh: for (int i = 0; i < Size; i++) y[i] = 1 - 2 / (1 + Math.Exp(2 * x[i])); break; // Cheaper than Math.Tanh.
                case Kind.Relu: for (int i = 0; i < Size; i++) y[i] = x[i] < 0 ? 0 : x[i]; break;
                case Kind.Swish: for (int i = 0; i < Size; i++) y[i] = x[i] / (1 + Math.Exp(-x[i])); break;
                case Kind.Masked: for (int i = 0; i < Size; i++) y[i] = other[i] > 0 ? x[i] : double.NegativeInfinity; break;
                case Kind.ArgMax: y[0] = Best(x); break;
                default: y[0] = Draw(x, other[0]); break;
            }
        }

        private double Normalised(double x, int i)
        {
            double y = (x - numbers[i]) * numbers[Size + i], limit = numbers[2 * Size + i];
            return y < -limit ? -limit : y > limit ? limit : y;
        }

        private void Concatenate(double[] work)
        {
            int place = Place;
            foreach (Operation part in operands)
            {
                Array.Copy(work, part.Place, work, place, part.Size);
                place += part.Size;
            }
        }

        // Four sums, so that an addition need not wait for the one before.
        private double Dot(int row, double[] work)
        {
            float[] weights = numbers;
            int from = operands[0].Place, length = operands[0].Size, i = 0;
            double a = 0, b = 0, c = 0, d = 0;
            for (; i + 4 <= length; i += 4)
            {
                a += weights[row + i] * work[from + i];
                b += weights[row + i + 1] * work[from + i + 1];
                c += weights[row + i + 2] * work[from + i + 2];
                d += weights[row + i + 3] * work[from + i + 3];
            }
            for (; i < length; i++) a += weights[row + i] * work[from + i];
            return a + b + (c + d);
        }

        private static int Best(Span<double> scores)
        {
            int best = 0;
            for (int choice = 1; choice < scores.Length; choice++)
            {
                if (scores[choice] > scores[best]) best = choice;
            }
            return best;
        }

        private static int Draw(Span<double> scores, double uniform)
        {
            int best = Best(scores);
            double total = 0;
            foreach (double score in scores) total += Math.Exp(score - scores[best]);
            double remaining = uniform * total;
            for (int choice = 0; choice < scores.Length; choice++)
            {
                remaining -= Math.Exp(scores[choice] - scores[best]);
                if (remaining < 0) return choice;
            }
            return best;
        }

        // Box and Muller, 1958.
        private static double Normal(Random random) =>
            Math.Sqrt(-2 * Math.Log(1 - random.NextDouble())) * Math.Cos(2 * Math.PI * random.NextDouble());
    }
}
