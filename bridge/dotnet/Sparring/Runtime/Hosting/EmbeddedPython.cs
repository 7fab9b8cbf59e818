using System;
using System.IO;
using System.Reflection;

namespace Sparring
{
    /// <summary>
    /// The one Python inside this process. It is started by the interpreter's own pythonnet, which is loaded here by
    /// name: so the two always match, and this library compiles and ships without Python.Runtime.dll.
    /// </summary>
    internal static class EmbeddedPython
    {
        private const string EngineType = "Python.Runtime.PythonEngine";
        private const string Otherwise = "Use PythonHost.ChildProcess() instead.";

        private static readonly object Starting = new object();
        private static Type engine;
        private static string chosenBy;
        private static string executable;

        /// <summary>Starts Python, once. It cannot be started again, so it is never shut down.</summary>
        public static void Start(string argument)
        {
            lock (Starting)
            {
                string named = Interpreter.Named(argument);
                if (engine != null && (named == null || named == chosenBy)) return;

                Interpreter python = Interpreter.Find(argument);
                if (engine == null) Initialise(python);
                else if (Path.GetDirectoryName(python.Executable) != Path.GetDirectoryName(executable))
                {
                    throw new SparringException($"This process already embeds {executable}, and cannot also embed {named}. {Otherwise}");
                }
                chosenBy = named;
            }
        }

        /// <summary>The text of an expression's value.</summary>
        public static string Evaluate(string expression)
        {
            try
            {
                using ((IDisposable)Invoke(engine.Assembly.GetType("Python.Runtime.Py"), "GIL"))
                using (var result = (IDisposable)Invoke(engine, "Eval", expression, null, null))
                {
                    return result.ToString();
                }
            }
            catch (TargetInvocationException error)
            {
                throw new SparringException($"The embedded Python failed: {error.InnerException.Message}", error.InnerException);
            }
        }

        private static void Initialise(Interpreter python)
        {
            if (python.SharedLibrary == "")
            {
                throw new SparringException($"{python.Executable} has no shared library (libpython), so it cannot be embedded. {Otherwise}");
            }
            if (python.Pythonnet == "")
            {
                throw new SparringException($"{python.Executable} lacks the package pythonnet. Install it there. {Otherwise}");
            }

            // pythonnet ends with some 80 full collections, which take many seconds once torch is loaded.
            // Subscribed before its own handler, this leaves them nothing to look through.
            AppDomain.CurrentDomain.ProcessExit += FreezeObjects;
            // With the library alone, the base Python's packages would silently replace the environment's.
            Environment.SetEnvironmentVariable("PYTHONNET_PYDLL", python.SharedLibrary);
            Environment.SetEnvironmentVariable("PYTHONNET_PYEXE", python.Executable);
            try
            {
                Type type = Type.GetType($"{EngineType}, Python.Runtime") ?? Assembly.LoadFrom(python.Pythonnet).GetType(EngineType);
                if (!(bool)Invoke(type, "get_IsInitialized"))
                {
                    Invoke(type, "Initialize", false, false); // Neither the command line nor signal handlers.
                    Invoke(type, "BeginAllowThreads");
                }
                engine = type;
                executable = python.Executable;
            }
            catch (Exception error)
            {
                throw new SparringException($"{python.Executable} could not be embedded: {error.GetBaseException().Message} {Otherwise}", error);
            }
            finally
            {
                Environment.SetEnvironmentVariable("PYTHONNET_PYDLL", null);
                Environment.SetEnvironmentVariable("PYTHONNET_PYEXE", null);
            }
        }

        private static void FreezeObjects(object sender, EventArgs arguments)
        {
            if (engine != null && (bool)Invoke(engine, "get_IsInitialized")) Evaluate("__import__('gc').freeze()");
        }

        private static object Invoke(Type type, string method, params object[] arguments) =>
            type.InvokeMember(method, BindingFlags.InvokeMethod | BindingFlags.Public | BindingFlags.Static, null, null, arguments);
    }
}
