using System.Collections.Generic;
using System.Linq;
using static Sparring.Operation;

namespace Sparring
{
    /// <summary>The checked graph of a policy file. The manual's page "The policy format" gives the layout.</summary>
    internal sealed class PolicyFile
    {
        public readonly int StateSize, Continuous, MaskSize;
        public readonly int[] Branches;

        /// <summary>Each comes after its operands.</summary>
        public readonly List<Operation> Operations = new List<Operation>();

        /// <summary>The network's own outputs, the best action and a drawn one.</summary>
        public Operation Outputs, Best, Drawn;

        public int WorkSize;

        private readonly int mostWork;

        public PolicyFile(int stateSize, int continuous, int[] branches, int fileLength)
        {
            StateSize = stateSize;
            Continuous = continuous;
            Branches = branches;
            MaskSize = branches.Sum();
            mostWork = (int)System.Math.Min(4L * fileLength, int.MaxValue / 8);
        }

        public int ActionSize => Continuous + Branches.Length;

        public static PolicyFile Read(byte[] bytes)
        {
            var reader = new PolicyReader(bytes);
            PolicyFile file = reader.Version == 1 ? PolicyFileVersion1.Read(reader) : ReadGraph(reader);
            reader.RequireEnd();
            return file;
        }

        public Operation Append(Kind kind, int size, int start, float[] numbers, params Operation[] operands)
        {
            if (!Fits(kind, size, start, operands)) throw PolicyReader.Damaged($"operation {Operations.Count} does not fit its operands");
            if (size > mostWork - WorkSize) throw PolicyReader.Damaged("its sizes are too large for its length");
            var operation = new Operation(kind, size, WorkSize, start, operands, numbers);
            WorkSize += size;
            Operations.Add(operation);
            return operation;
        }

        private static PolicyFile ReadGraph(PolicyReader reader)
        {
            int stateSize = reader.Size(1), continuous = reader.Size(0);
            var file = new PolicyFile(stateSize, continuous, reader.Sizes(reader.Size(continuous == 0 ? 1 : 0)), reader.Length);
            int count = reader.Size(1);
            int outputs = reader.Integer(0, count - 1), best = reader.Integer(outputs, count - 1), drawn = reader.Integer(best, count - 1);
            List<Operation> known = file.Operations;
            while (known.Count < count)
            {
                var kind = (Kind)reader.Integer(0, (int)Kind.Draw);
                int size = reader.Size(1), start = reader.Size(0);
                var operands = new Operation[reader.Size(kind == Kind.Dense ? 1 : 0)];
                for (int i = 0; i < operands.Length; i++) operands[i] = known[reader.Integer(0, known.Count - 1)];
                long each = kind == Kind.Constant ? 1 : kind == Kind.Normalise ? 3 : kind == Kind.Dense ? operands[0].Size + 1 : 0;
                file.Append(kind, size, start, reader.Floats(each * size, mayBeInfinite: kind == Kind.Constant), operands);
            }
            (file.Outputs, file.Best, file.Drawn) = (known[outputs], known[best], known[drawn]);
            if (file.Best.Size != file.ActionSize || file.Drawn.Size != file.ActionSize) throw PolicyReader.Damaged("its actions have the wrong size");
            return file;
        }

        private bool Fits(Kind kind, int size, int start, Operation[] x)
        {
            switch (kind)
            {
                case Kind.State: return x.Length == 0 && start + size <= StateSize;
                case Kind.Mask: return x.Length == 0 && start + size <= MaskSize;
                case Kind.Normals: case Kind.Uniforms: case Kind.Constant: return x.Length == 0;
                case Kind.Dense: return x.Length == 1;
                case Kind.Slice: return x.Length == 1 && start + size <= x[0].Size;
                case Kind.Concatenate: return x.Sum(part => (long)part.Size) == size;
                case Kind.ArgMax: return x.Length == 1 && size == 1;
                case Kind.Draw: return x.Length == 2 && size == 1;
                case Kind.Normalise: case Kind.Exp: case Kind.Tanh: case Kind.Relu: case Kind.Swish: return x.Length == 1 && x[0].Size == size;
                default: return x.Length == 2 && x[0].Size == size && x[1].Size == size;
            }
        }
    }
}
