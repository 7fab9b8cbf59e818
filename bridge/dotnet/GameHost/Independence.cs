using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace Sparring.GameHost
{
    /// <summary>Whether a game's copies have nothing in common that changes, and so may be stepped at once. In doubt, they have.</summary>
    internal sealed class Independence
    {
        private const int TypeReferences = 0x01000000;
        private const int MostTableValues = 4096;
        private static readonly string[] Outside = { "System.IO", "System.Net", "System.Data" };

        private readonly List<(string Name, Array Values, Array First)> tables = new List<(string, Array, Array)>();
        private readonly HashSet<Assembly> seen = new HashSet<Assembly>();

        public Independence(Type game)
        {
            try
            {
                Obstacle = ObstacleIn(game.Assembly, game);
            }
            catch (Exception error)
            {
                Obstacle = $"code that could not be inspected ({error.GetType().Name})";
            }
        }

        /// <summary>What they may share, or null.</summary>
        public string Obstacle { get; private set; }

        public void CheckTables()
        {
            foreach (var table in tables)
            {
                if (!StructuralComparisons.StructuralEqualityComparer.Equals(table.Values, table.First)) Obstacle = $"the static field {table.Name}";
            }
        }

        private string ObstacleIn(Assembly assembly, Type game)
        {
            if (!Loader.IsFromGame(assembly) || !seen.Add(assembly)) return null;
            foreach (Type type in Statics.TypesOf(assembly, game).Where(type => !type.Name.StartsWith("<", StringComparison.Ordinal)))
            {
                const BindingFlags Own = Statics.Declared | BindingFlags.Static;
                FieldInfo field = type.GetFields(Own).FirstOrDefault(each => !each.Name.StartsWith("<>", StringComparison.Ordinal) && !IsFixed(each));
                if (field != null) return $"the static field {Statics.NameOf(field)}";
                if (type.GetMethods(Own).Any(method => method.Attributes.HasFlag(MethodAttributes.PinvokeImpl))) return "a native library";
            }
            foreach (Type used in UsedTypes(assembly.ManifestModule))
            {
                if (Outside.Any(space => used.FullName.StartsWith(space + ".", StringComparison.Ordinal))) return $"what {used.FullName} reaches";
                if (ObstacleIn(used.Assembly, game) is string obstacle) return obstacle;
            }
            return null;
        }

        // A buffer for scratch work starts as zeros, and a table does not.
        private bool IsFixed(FieldInfo field)
        {
            Type type = field.FieldType;
            if (field.IsLiteral || (field.IsInitOnly && IsPlain(type))) return true;
            if (!field.IsInitOnly || !type.IsArray || type.GetArrayRank() > 1 || !IsPlain(type.GetElementType())) return false;
            if (!(field.GetValue(null) is Array values) || values.Length > MostTableValues) return false;
            Array zeros = Array.CreateInstance(type.GetElementType(), values.Length);
            tables.Add((Statics.NameOf(field), values, (Array)values.Clone()));
            return values.Length == 0 || !StructuralComparisons.StructuralEqualityComparer.Equals(values, zeros);
        }

        private static bool IsPlain(Type type) => type.IsPrimitive || type.IsEnum || type == typeof(string) || (type.IsValueType
            && type.GetFields(Statics.Declared | BindingFlags.Instance).All(field => IsPlain(field.FieldType)));

        private static IEnumerable<Type> UsedTypes(Module module)
        {
            var types = new List<Type>();
            try
            {
                while (true) types.Add(module.ResolveType(TypeReferences + types.Count + 1));
            }
            catch (ArgumentOutOfRangeException)
            {
                return types; // Reflection has no other way to the end of the table.
            }
        }
    }
}
