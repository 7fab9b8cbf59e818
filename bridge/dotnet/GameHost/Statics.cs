using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;

namespace Sparring.GameHost
{
    /// <summary>Finds the static fields through which one copy of a game might reach another. It runs none of its code.</summary>
    internal static class Statics
    {
        public const BindingFlags Declared = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;

        /// <summary>Those that a method assigns, and the arrays, collections and objects of the game that a method reads.</summary>
        public static string[] Suspects(Type game)
        {
            var assemblies = new HashSet<Assembly>();
            for (Type type = game; type != null && Loader.IsFromGame(type.Assembly); type = type.BaseType) assemblies.Add(type.Assembly);
            return assemblies.SelectMany(assembly => Suspects(assembly, game)).OrderBy(field => !field.DeclaringType.IsAssignableFrom(game))
                .Select(NameOf).ToArray();
        }

        /// <summary>All but those of other games.</summary>
        public static Type[] TypesOf(Assembly assembly, Type game) =>
            GameClass.LoadableTypes(assembly, new List<Exception>()).Where(type => Safely(() => !IsAnotherGame(type, game))).ToArray();

        // A property's own field is called <Name>k__BackingField.
        public static string NameOf(FieldInfo field) => $"{field.DeclaringType.Name}.{field.Name.TrimStart('<').Split('>')[0]}";

        private static IEnumerable<FieldInfo> Suspects(Assembly assembly, Type game)
        {
            Type[] types = TypesOf(assembly, game);
            Dictionary<int, FieldInfo> fields = types.Where(type => !type.Name.StartsWith("<", StringComparison.Ordinal))
                .SelectMany(type => type.GetFields(Declared | BindingFlags.Static))
                .Where(field => !field.IsLiteral && Safely(() => HoldsData(field.FieldType)))
                .ToDictionary(field => field.MetadataToken);
            var found = new HashSet<FieldInfo>();
            if (fields.Count == 0) return found;
            foreach (MethodInfo method in types.SelectMany(type => type.GetMethods(Declared | BindingFlags.Static | BindingFlags.Instance)))
            {
                // An opcode followed by a field's token hardly arises by chance, so the code need not be decoded.
                byte[] code = Safely(() => method.GetMethodBody()?.GetILAsByteArray()) ?? new byte[0];
                for (int at = 0; at + sizeof(int) < code.Length; at++)
                {
                    bool writes = code[at] == OpCodes.Stsfld.Value || code[at] == OpCodes.Ldsflda.Value;
                    if (!writes && code[at] != OpCodes.Ldsfld.Value) continue;
                    if (!fields.TryGetValue(BitConverter.ToInt32(code, at + 1), out FieldInfo field)) continue;
                    if (writes || !IsValue(field.FieldType)) found.Add(field);
                }
            }
            return found;
        }

        // One that this game neither extends nor wraps.
        private static bool IsAnotherGame(Type type, Type game) =>
            !type.IsAssignableFrom(game) && !type.ContainsGenericParameters && BoundGame.MissingMethods(type).Count == 0
            && !game.GetFields(Declared | BindingFlags.Instance).Any(field => field.FieldType == type);

        private static bool IsValue(Type type) => type.IsValueType || type == typeof(string);

        private static bool HoldsData(Type type) => IsValue(type) || typeof(IEnumerable).IsAssignableFrom(type)
            || (Loader.IsFromGame(type.Assembly) && !typeof(Delegate).IsAssignableFrom(type));

        // A class that the game never uses may need an assembly that is not there.
        private static T Safely<T>(Func<T> read)
        {
            try
            {
                return read();
            }
            catch (Exception error) when (error is System.IO.IOException || error is TypeLoadException)
            {
                return default(T);
            }
        }
    }
}
