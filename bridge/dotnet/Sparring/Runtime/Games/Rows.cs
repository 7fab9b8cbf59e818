namespace Sparring
{
    /// <summary>
    /// Flat buffers with one row for each actor in play, laid out as the trainers read them.
    /// Only the first <see cref="Count"/> rows hold anything. Requests leave rewards and ends unused.
    /// </summary>
    internal sealed class Rows
    {
        public readonly long[] Slots;
        public readonly float[] States;
        public readonly bool[] Masks;
        public readonly float[] Rewards;
        public readonly bool[] Terminated;
        public readonly bool[] Truncated;

        /// <summary>Reading appends rows, so that several games can share the buffers. Set it to 0 first.</summary>
        public int Count;

        public Rows(int capacity, int stateSize, int maskSize)
        {
            Slots = new long[capacity];
            States = new float[checked(capacity * stateSize)];
            Masks = new bool[checked(capacity * maskSize)];
            Rewards = new float[capacity];
            Terminated = new bool[capacity];
            Truncated = new bool[capacity];
            for (int i = 0; i < Masks.Length; i++) Masks[i] = true;
        }
    }
}
