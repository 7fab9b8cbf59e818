using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
#if NET
using System.Runtime.Loader;
#endif

namespace Sparring.GameHost
{
    /// <summary>
    /// A game's assembly and the ones beside it, apart from every other game's.
    /// Files are loaded from memory, so that they can be rebuilt while in use.
    /// </summary>
    public sealed class GameAssembly
    {
        private readonly string[] folders;
        private readonly Assembly assembly;

        /// <param name="path">The game's assembly.</param>
        /// <param name="folders">Where its dependencies are.</param>
        public GameAssembly(string path, string[] folders)
        {
            this.folders = folders;
#if NET
            assembly = new Context(this).LoadFromMemory(path);
#else
            newest = this;
            assembly = LoadFromMemory(path);
#endif
        }

        /// <summary>The class with this name or, given null, the only class that is a game.</summary>
        public Type FindGame(string name)
        {
            var unloadable = new List<Exception>();
            var classes = new Dictionary<Type, List<string>>();
            foreach (Type type in LoadableTypes(unloadable))
            {
                try
                {
                    if (type.IsClass && !type.IsAbstract && !type.ContainsGenericParameters)
                    {
                        classes[type] = BoundGame.MissingMethods(type);
                    }
                }
                catch (Exception error) when (error is IOException || error is TypeLoadException)
                {
                    unloadable.Add(error);
                }
            }

            List<Type> games = classes.Keys.Where(type => classes[type].Count == 0).ToList();
            List<Type> chosen = name == null ? games : classes.Keys.Where(type => FullName(type) == name).ToList();
            if (name != null && chosen.Count == 0)
            {
                chosen = classes.Keys.Where(type => FullName(type).EndsWith("." + name, StringComparison.Ordinal)).ToList();
            }
            // A wrapper that needs arguments is no rival to the game that it wraps.
            if (chosen.Any(Arguments.NeedsNone)) chosen = chosen.Where(Arguments.NeedsNone).ToList();
            if (chosen.Count == 1) return chosen[0];
            if (chosen.Count > 1) throw new BadGameException($"Several classes fit: {List(chosen)}. Choose one with --type.");

            if (unloadable.Count > 0)
            {
                throw new BadGameException(
                    $"No game was found, and some classes could not be loaded: {unloadable[0].Message.Trim()} "
                    + "Put the assemblies that the game needs beside it.");
            }
            if (name != null)
            {
                string others = games.Count == 0 ? "" : $" These are games: {List(games)}.";
                throw new BadGameException($"There is no class '{name}' that can be created.{others}");
            }
            Type nearest = classes.Keys.OrderBy(type => classes[type].Count).FirstOrDefault();
            if (nearest != null && classes[nearest].Count < BoundGame.RequiredMethods)
            {
                throw new BadGameException(
                    $"No class is a game. The nearest, {FullName(nearest)}, lacks {string.Join(", ", classes[nearest])}.");
            }
            throw new BadGameException(
                "No class is a game. One that is not abstract needs these public methods: "
                + string.Join(", ", BoundGame.MissingMethods(typeof(object))) + ".");
        }

        private static string FullName(Type type) => type.FullName.Replace('+', '.');

        private static string List(IEnumerable<Type> types) =>
            string.Join(", ", types.Select(FullName).OrderBy(name => name, StringComparer.Ordinal));

        private static byte[] Symbols(string path) =>
            new[] { Path.ChangeExtension(path, ".pdb"), path + ".mdb" }
                .Where(File.Exists).Select(File.ReadAllBytes).FirstOrDefault();

        private IEnumerable<Type> LoadableTypes(List<Exception> failures)
        {
            try
            {
                return assembly.GetTypes();
            }
            catch (ReflectionTypeLoadException error)
            {
                failures.AddRange(error.LoaderExceptions.Where(failure => failure != null));
                return error.Types.Where(type => type != null);
            }
        }

        private string Neighbour(string assemblyName) =>
            folders.Select(folder => Path.Combine(folder, assemblyName + ".dll")).FirstOrDefault(File.Exists);

#if NET
        private sealed class Context : AssemblyLoadContext
        {
            // A self-contained build brings its own copy of .NET, which cannot run inside ours.
            private static readonly string Framework = Path.GetDirectoryName(typeof(object).Assembly.Location);

            private readonly GameAssembly owner;

            public Context(GameAssembly owner) => this.owner = owner;

            public Assembly LoadFromMemory(string path)
            {
                byte[] symbols = Symbols(path);
                return LoadFromStream(new MemoryStream(File.ReadAllBytes(path)), symbols == null ? null : new MemoryStream(symbols));
            }

            protected override Assembly Load(AssemblyName name)
            {
                string path = owner.Neighbour(name.Name);
                return path == null || File.Exists(Path.Combine(Framework, name.Name + ".dll")) ? null : LoadFromMemory(path);
            }

            protected override IntPtr LoadUnmanagedDll(string name)
            {
                string suffix = OperatingSystem.IsWindows() ? ".dll" : OperatingSystem.IsMacOS() ? ".dylib" : ".so";
                string path = new[] { name, name + suffix, "lib" + name + suffix }
                    .Select(file => Path.Combine(owner.folders[0], file)).FirstOrDefault(File.Exists);
                return path == null ? IntPtr.Zero : LoadUnmanagedDllFromPath(path);
            }
        }
#else
        // Mono has no load contexts, and does not always say which assembly is asking.
        private static readonly Dictionary<Assembly, GameAssembly> Owners = new Dictionary<Assembly, GameAssembly>();
        private static GameAssembly newest;

        private readonly Dictionary<string, Assembly> loaded = new Dictionary<string, Assembly>();

        static GameAssembly()
        {
            AppDomain.CurrentDomain.AssemblyResolve += (sender, request) =>
            {
                Assembly asker = request.RequestingAssembly;
                GameAssembly owner = asker != null && Owners.ContainsKey(asker) ? Owners[asker] : newest;
                string path = owner?.Neighbour(new AssemblyName(request.Name).Name);
                return path == null ? null : owner.LoadFromMemory(path);
            };
        }

        private Assembly LoadFromMemory(string path)
        {
            if (!loaded.ContainsKey(path))
            {
                loaded[path] = Assembly.Load(File.ReadAllBytes(path), Symbols(path));
                Owners[loaded[path]] = this;
            }
            return loaded[path];
        }
#endif
    }
}
