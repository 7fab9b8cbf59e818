using System;

namespace Sparring
{
    /// <summary>A trained network that plays in plain C#: no Python, native code or reflection.</summary>
    /// <remarks>Acting allocates nothing, but for a work area on a new thread's first call. Threads may share a policy.</remarks>
    public sealed class Policy
    {
        [ThreadStatic] private static double[] threadWorkArea;

        private readonly PolicyFile file;
        private readonly int widest;

        private Policy(PolicyFile file)
        {
            this.file = file;
            widest = file.StateSize;
            foreach (float[] biases in file.Biases) widest = Math.Max(widest, biases.Length);
            WorkArea();
        }

        /// <summary>The length of a state.</summary>
        public int StateSize => file.StateSize;

        /// <summary>The length of an action: the continuous values, then one choice for each branch.</summary>
        public int ActionSize => file.Continuous + file.Branches.Length;

        /// <summary>The length of a mask: the choices of all branches together.</summary>
        public int MaskSize => file.MaskSize;

        /// <summary>Reads what <c>sparring export RUN --format csharp</c> or <c>model.Export()</c> wrote.</summary>
        /// <exception cref="System.IO.InvalidDataException">The file is damaged, of a newer format, or no policy.</exception>
        public static Policy Load(byte[] bytes) =>
            new Policy(new PolicyFile(bytes ?? throw new ArgumentNullException(nameof(bytes))));

        /// <summary>Finds the best action.</summary>
        /// <param name="state">What one actor sees, as the game gives it.</param>
        /// <param name="action">Filled with the action, ready for the game.</param>
        /// <param name="mask">Which choices are allowed. Null allows all.</param>
        public void Act(float[] state, float[] action, bool[] mask = null) => Choose(state, action, mask, null);

        /// <summary>Draws an action as PPO does in training. A Q network has no odds, and gives its best action.</summary>
        /// <param name="state">What one actor sees, as the game gives it.</param>
        /// <param name="action">Filled with the action, ready for the game.</param>
        /// <param name="random">The source of the draws.</param>
        /// <param name="mask">Which choices are allowed. Null allows all.</param>
        public void Sample(float[] state, float[] action, Random random, bool[] mask = null)
        {
            if (random == null) throw new ArgumentNullException(nameof(random));
            Choose(state, action, mask, file.HasQValues ? null : random);
        }

        private void Choose(float[] state, float[] action, bool[] mask, Random random)
        {
            RequireLength(state, StateSize, nameof(state));
            RequireLength(action, ActionSize, nameof(action));
            if (mask != null) RequireLength(mask, MaskSize, nameof(mask));

            double[] work = WorkArea();
            ReadState(state, work);
            int outputs = RunLayers(work);
            for (int i = 0; i < file.Continuous; i++)
            {
                double noise = random == null ? 0 : Math.Exp(file.LogStd[i]) * Normal(random);
                action[i] = ForGame(i, work[outputs + i] + noise);
            }
            for (int branch = 0, first = 0; branch < file.Branches.Length; first += file.Branches[branch++])
            {
                var scores = new Span<double>(work, outputs + file.Continuous + first, file.Branches[branch]);
                int choice = Best(scores, mask, first);
                if (choice < 0) throw new ArgumentException($"Every action of branch {branch} is masked. Allow at least one.", nameof(mask));
                if (random != null) choice = Draw(scores, choice, random);
                action[file.Continuous + branch] = ForGame(file.Continuous + branch, choice);
            }
        }

        private double[] WorkArea()
        {
            if (threadWorkArea == null || threadWorkArea.Length < 2 * widest) threadWorkArea = new double[2 * widest];
            return threadWorkArea;
        }

        private void ReadState(float[] state, double[] work)
        {
            for (int i = 0; i < state.Length; i++)
            {
                if (!float.IsFinite(state[i])) throw new ArgumentException($"The state has {state[i]} at index {i}.", nameof(state));
                work[i] = state[i];
                if (file.StateShift == null) continue;
                work[i] = Limit((work[i] - file.StateShift[i]) * file.StateScale[i], -file.StateLimit, file.StateLimit);
            }
        }

        /// <summary>Each layer reads one half of the work area and writes the other.</summary>
        /// <returns>Where the outputs start.</returns>
        private int RunLayers(double[] work)
        {
            int from = 0, inputs = StateSize;
            for (int layer = 0; layer < file.Weights.Length; layer++)
            {
                float[] weights = file.Weights[layer], biases = file.Biases[layer];
                bool isLast = layer == file.Weights.Length - 1;
                int to = widest - from;
                for (int output = 0; output < biases.Length; output++)
                {
                    double sum = biases[output] + Dot(weights, output * inputs, work, from, inputs);
                    if (isLast && !float.IsFinite((float)sum))
                    {
                        throw new ArgumentException("The policy's outputs overflow on this state. Is it scaled as in training?");
                    }
                    work[to + output] = isLast ? sum : Activate(sum);
                }
                from = to;
                inputs = biases.Length;
            }
            return from;
        }

        private double Activate(double x)
        {
            switch (file.Activation)
            {
                case PolicyFile.Function.Relu: return x < 0 ? 0 : x;
                case PolicyFile.Function.Swish: return x / (1 + Math.Exp(-x));
                default: return 1 - 2 / (1 + Math.Exp(2 * x)); // tanh, which is cheaper this way.
            }
        }

        private float ForGame(int column, double raw) =>
            (float)Limit(raw * file.ActionScale[column] + file.ActionShift[column], file.ActionLow[column], file.ActionHigh[column]);

        // Four sums, so that an addition need not wait for the one before.
        private static double Dot(float[] weights, int row, double[] values, int from, int length)
        {
            double a = 0, b = 0, c = 0, d = 0;
            int i = 0;
            for (; i + 4 <= length; i += 4)
            {
                a += weights[row + i] * values[from + i];
                b += weights[row + i + 1] * values[from + i + 1];
                c += weights[row + i + 2] * values[from + i + 2];
                d += weights[row + i + 3] * values[from + i + 3];
            }
            for (; i < length; i++) a += weights[row + i] * values[from + i];
            return a + b + (c + d);
        }

        /// <summary>The first allowed choice with the top score, or -1. Masked choices' scores become -infinity.</summary>
        private static int Best(Span<double> scores, bool[] mask, int first)
        {
            int best = -1;
            for (int choice = 0; choice < scores.Length; choice++)
            {
                if (mask != null && !mask[first + choice]) scores[choice] = double.NegativeInfinity;
                else if (best < 0 || scores[choice] > scores[best]) best = choice;
            }
            return best;
        }

        private static int Draw(Span<double> scores, int best, Random random)
        {
            double top = scores[best], total = 0;
            for (int choice = 0; choice < scores.Length; choice++) total += scores[choice] = Math.Exp(scores[choice] - top);
            double remaining = random.NextDouble() * total;
            for (int choice = 0; choice < scores.Length; choice++)
            {
                remaining -= scores[choice];
                if (remaining < 0) return choice;
            }
            return best;
        }

        // Box and Muller, 1958.
        private static double Normal(Random random) =>
            Math.Sqrt(-2 * Math.Log(1 - random.NextDouble())) * Math.Cos(2 * Math.PI * random.NextDouble());

        private static double Limit(double value, double low, double high) => value < low ? low : value > high ? high : value;

        private static void RequireLength(Array given, int length, string name)
        {
            if (given == null) throw new ArgumentNullException(name);
            if (given.Length != length) throw new ArgumentException($"This policy's {name} has {length} values, not {given.Length}.", name);
        }
    }
}
