using System;

namespace Sparring
{
    /// <summary>A trained network that plays in plain C#: no Python, native code or reflection.</summary>
    /// <remarks>Acting allocates nothing, but for a work area on a new thread's first call. Threads may share a policy.</remarks>
    public sealed class Policy
    {
        [ThreadStatic] private static double[] threadWorkArea;

        private readonly PolicyFile file;

        private Policy(PolicyFile file)
        {
            this.file = file;
            WorkArea();
        }

        /// <summary>The length of a state.</summary>
        public int StateSize => file.StateSize;

        /// <summary>The length of an action: the continuous values, then one choice for each branch.</summary>
        public int ActionSize => file.ActionSize;

        /// <summary>The length of a mask: the choices of all branches together.</summary>
        public int MaskSize => file.MaskSize;

        /// <summary>Reads what <c>sparring export RUN --format csharp</c> or <c>model.Export()</c> wrote.</summary>
        /// <exception cref="System.IO.InvalidDataException">The file is damaged, of a newer format, or no policy.</exception>
        public static Policy Load(byte[] bytes) =>
            new Policy(PolicyFile.Read(bytes ?? throw new ArgumentNullException(nameof(bytes))));

        /// <summary>Finds the best action.</summary>
        /// <param name="state">What one actor sees, as the game gives it.</param>
        /// <param name="action">Filled with the action, ready for the game.</param>
        /// <param name="mask">Which choices are allowed. Null allows all.</param>
        public void Act(float[] state, float[] action, bool[] mask = null) => Choose(file.Best, state, action, mask, null);

        /// <summary>Draws an action as PPO and SAC do in training. A Q network has no odds, and gives its best action.</summary>
        /// <param name="state">What one actor sees, as the game gives it.</param>
        /// <param name="action">Filled with the action, ready for the game.</param>
        /// <param name="random">The source of the draws.</param>
        /// <param name="mask">Which choices are allowed. Null allows all.</param>
        public void Sample(float[] state, float[] action, Random random, bool[] mask = null)
        {
            if (random == null) throw new ArgumentNullException(nameof(random));
            Choose(file.Drawn, state, action, mask, random);
        }

        private void Choose(Operation result, float[] state, float[] action, bool[] mask, Random random)
        {
            RequireState(state);
            RequireLength(action, ActionSize, nameof(action));
            if (mask != null) RequireMask(mask);

            double[] work = WorkArea();
            for (int i = 0; i < file.Operations.Count && file.Operations[i].Place <= result.Place; i++)
            {
                file.Operations[i].Run(work, state, mask, random);
            }
            foreach (double output in file.Outputs.In(work))
            {
                if (!float.IsFinite((float)output)) throw new ArgumentException("The policy's outputs overflow on this state. Is it scaled as in training?");
            }
            for (int i = 0; i < action.Length; i++) action[i] = (float)work[result.Place + i];
        }

        private double[] WorkArea()
        {
            if (threadWorkArea == null || threadWorkArea.Length < file.WorkSize) threadWorkArea = new double[file.WorkSize];
            return threadWorkArea;
        }

        private void RequireState(float[] state)
        {
            RequireLength(state, StateSize, nameof(state));
            for (int i = 0; i < state.Length; i++)
            {
                if (!float.IsFinite(state[i])) throw new ArgumentException($"The state has {state[i]} at index {i}.", nameof(state));
            }
        }

        private void RequireMask(bool[] mask)
        {
            RequireLength(mask, MaskSize, nameof(mask));
            for (int branch = 0, choice = 0; branch < file.Branches.Length; branch++)
            {
                bool allowsAny = false;
                for (int stop = choice + file.Branches[branch]; choice < stop; choice++) allowsAny |= mask[choice];
                if (!allowsAny) throw new ArgumentException($"Every action of branch {branch} is masked. Allow at least one.", nameof(mask));
            }
        }

        private static void RequireLength(Array given, int length, string name)
        {
            if (given == null) throw new ArgumentNullException(name);
            if (given.Length != length) throw new ArgumentException($"This policy's {name} has {length} values, not {given.Length}.", name);
        }
    }
}
