using System;
using System.IO;

namespace Sparring
{
    /// <summary>The checked content of a policy file. The manual's page "The policy format" gives the layout.</summary>
    internal sealed class PolicyFile
    {
        public enum Function { Tanh, Relu, Swish }

        private const string Magic = "SPPOLICY";
        private const int NewestVersion = 1;

        public readonly bool HasQValues;
        public readonly Function Activation;
        public readonly int StateSize;
        public readonly int Continuous;
        public readonly int[] Branches;
        public readonly int MaskSize;

        /// <summary>The normaliser, or null.</summary>
        public readonly float[] StateShift, StateScale;
        public readonly float StateLimit;

        /// <summary>By layer. Weights have a row for each output.</summary>
        public readonly float[][] Weights, Biases;
        public readonly float[] LogStd;
        public readonly float[] ActionScale, ActionShift, ActionLow, ActionHigh;

        private readonly byte[] bytes;
        private readonly int end;
        private int position;

        public PolicyFile(byte[] content)
        {
            bytes = content;
            end = bytes.Length - sizeof(uint);
            ReadPreamble();

            HasQValues = ReadInteger(0, 1) == 1;
            Activation = (Function)ReadInteger(0, (int)Function.Swish);
            bool normalised = ReadInteger(0, 1) == 1;
            StateSize = ReadSize(1);
            Continuous = ReadSize(0);
            Branches = new int[ReadSize(Continuous == 0 ? 1 : 0)];
            var widths = new int[ReadSize(0) + 1];
            long outputs = Continuous;
            for (int i = 0; i < Branches.Length; i++) outputs += Branches[i] = ReadSize(1);
            for (int i = 0; i < widths.Length - 1; i++) widths[i] = ReadSize(1);
            RequireRoom(outputs);
            widths[widths.Length - 1] = (int)outputs;
            MaskSize = (int)outputs - Continuous;

            if (normalised)
            {
                StateShift = ReadFloats(StateSize);
                StateScale = ReadFloats(StateSize);
                StateLimit = ReadFloats(1)[0];
            }
            Weights = new float[widths.Length][];
            Biases = new float[widths.Length][];
            for (int layer = 0; layer < widths.Length; layer++)
            {
                Weights[layer] = ReadFloats((long)widths[layer] * (layer == 0 ? StateSize : widths[layer - 1]));
                Biases[layer] = ReadFloats(widths[layer]);
            }
            LogStd = ReadFloats(Continuous);

            int actionSize = Continuous + Branches.Length;
            ActionScale = ReadFloats(actionSize);
            ActionShift = ReadFloats(actionSize);
            ActionLow = ReadFloats(actionSize, float.NegativeInfinity);
            ActionHigh = ReadFloats(actionSize, float.PositiveInfinity);
            if (position != end) throw Damaged("it is longer than its sizes say");
            bytes = null;
        }

        private void ReadPreamble()
        {
            for (; position < Magic.Length; position++)
            {
                if (position < bytes.Length && bytes[position] == Magic[position]) continue;
                throw new InvalidDataException(
                    "This is not a Sparring policy file, or it is damaged. "
                    + "Make one with `sparring export RUN --format csharp`, or with model.Export().");
            }
            // The version comes before the checksum, which a later format may compute in another way.
            int version = ReadInteger(1, int.MaxValue);
            if (version > NewestVersion)
            {
                throw new InvalidDataException(
                    $"The policy file has format version {version}, which is newer than this library's {NewestVersion}. "
                    + "Upgrade Sparring's C# library.");
            }
            if (Crc32(bytes, end) != BitConverter.ToUInt32(bytes, end)) throw Damaged("its checksum is wrong");
        }

        private int ReadInteger(int least, int most)
        {
            RequireRoom(1);
            int number = BitConverter.ToInt32(bytes, position);
            position += sizeof(int);
            if (number < least || number > most) throw Damaged($"the number at byte {position - sizeof(int)} is out of range");
            return number;
        }

        // Whatever is counted takes room in the file, so no allocation is larger than a few times the file.
        private int ReadSize(int least) => ReadInteger(least, (end - position) / sizeof(float));

        private float[] ReadFloats(long count, float allowedInfinity = 0)
        {
            RequireRoom(count);
            var numbers = new float[count];
            Buffer.BlockCopy(bytes, position, numbers, 0, numbers.Length * sizeof(float));
            position += numbers.Length * sizeof(float);
            foreach (float number in numbers)
            {
                if (!float.IsFinite(number) && number != allowedInfinity) throw Damaged("it holds a number that is not finite");
            }
            return numbers;
        }

        private void RequireRoom(long numbers)
        {
            if (numbers > (end - position) / sizeof(float)) throw Damaged("it is cut short");
        }

        private static uint Crc32(byte[] data, int length)
        {
            var table = new uint[256];
            for (uint i = 0; i < table.Length; i++)
            {
                table[i] = i;
                for (int bit = 0; bit < 8; bit++) table[i] = (table[i] >> 1) ^ ((table[i] & 1) * 0xEDB88320);
            }
            uint crc = uint.MaxValue;
            for (int i = 0; i < length; i++) crc = (crc >> 8) ^ table[(byte)crc ^ data[i]];
            return ~crc;
        }

        private static InvalidDataException Damaged(string how) =>
            new InvalidDataException($"The policy file is damaged: {how}. Export it again, and copy it as a binary file.");
    }
}
