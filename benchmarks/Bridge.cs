using System;
using System.Diagnostics;
using Sparring;

// The C# half of bridge.py: TRANSPORT ACTORS TICKS ENGINE. Plays a round for each line of input.
internal sealed class Bridge : IRLEnvironment
{
    private readonly float[] state = new float[8];

    public void Step(params float[][] actions) { }
    public float LastReward(int actor = 0) => 0;
    public float[] CurrentState(int actor = 0) => state;
    public int CurrentStep() => 0;
    public bool IsEnd() => false;
    public bool IsResolved() => true;
    public void Reset() { }

    private static void Main(string[] args)
    {
        int actors = int.Parse(args[1]), ticks = int.Parse(args[2]);
        using PythonHost python = args[0] == "embedded" ? PythonHost.Embedded() : PythonHost.ChildProcess();
        var model = new PPOModel(python, new PPONetworkDiscreteSimple(8, 3), seed: 0, engine: args[3]);
        var trainer = new TrainerPPOSimple(model, LearnerDefs.AdamLearner(), actors, 4 * actors * ticks);
        var game = new Bridge();
        while (Console.ReadLine() != null)
        {
            var clock = Stopwatch.StartNew();
            while (trainer.DataCountStored < actors * ticks)
            {
                trainer.Step(game);
                trainer.Record(game);
            }
            long nanoseconds = 100 * clock.Elapsed.Ticks;
            trainer.ClearData();
            Console.WriteLine(nanoseconds);
        }
    }
}
