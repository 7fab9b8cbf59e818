using System.Runtime.CompilerServices;

[assembly: InternalsVisibleTo("Sparring.Unity")]
