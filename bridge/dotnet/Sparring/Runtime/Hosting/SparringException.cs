using System;

namespace Sparring
{
    /// <summary>Python raised an error, could not be started, or has ended.</summary>
    public sealed class SparringException : InvalidOperationException
    {
        internal SparringException(string message, Exception cause = null) : base(message, cause) { }

        internal SparringException(string message, string pythonType, string pythonTraceback) : base(message)
        {
            PythonType = pythonType;
            PythonTraceback = pythonTraceback;
        }

        /// <summary>
        /// The class of Python's error, such as <c>DivergedError</c>, after which the host goes on working.
        /// Null if Python itself could not be reached.
        /// </summary>
        public string PythonType { get; }

        /// <summary>Where Python raised the error, or null.</summary>
        public string PythonTraceback { get; }
    }
}
