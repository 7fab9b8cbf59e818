using System;
using System.IO;
using Sparring;
using Sparring.Examples;

// Trains both sides of Pong with one model, exports it, and plays the export with no Python.
//   dotnet run --project examples/csharp-pong -- [embedded|child] [STEPS] [FILE]
internal static class Program
{
    private static int Main(string[] args)
    {
        string transport = args.Length > 0 ? args[0] : "embedded";
        int steps = 100000;
        if ((transport != "embedded" && transport != "child") || (args.Length > 1 && !int.TryParse(args[1], out steps)))
        {
            Console.Error.WriteLine("Arguments: [embedded|child] [STEPS] [FILE]");
            return 2;
        }
        string file = args.Length > 2 ? args[2] : "pong.bytes";

        try
        {
            using PythonHost python = transport == "embedded" ? PythonHost.Embedded() : PythonHost.ChildProcess();
            var model = new PPOModel(python, new PPONetworkDiscreteSimple(6, 3, 2, 64), seed: 0);
            Console.WriteLine($"Untrained: {RallyLength(Policy.Load(model.Export()))} steps a rally");
            Train(model, steps);
            model.Export(file);
        }
        catch (SparringException error)
        {
            Console.Error.WriteLine(error.Message);
            return 1;
        }

        Console.WriteLine($"Trained: {RallyLength(Policy.Load(File.ReadAllBytes(file)))} steps a rally");
        return 0;
    }

    private static void Train(PPOModel model, int steps)
    {
        var trainer = new TrainerPPOSimple(model, LearnerDefs.AdamLearner(1e-3f), numberOfActor: 2)
        {
            RewardDiscountFactor = 0.95f,
        };
        var game = new Pong();
        game.Reset();
        while (trainer.Steps < steps)
        {
            trainer.Step(game);
            if (trainer.Record(game)) game.Reset();
            if (trainer.DataCountStored >= 2048)
            {
                trainer.TrainAllData(64, 10);
                trainer.ClearData();
            }
        }
    }

    // One side's win is the other's loss, so skill shows in how long the ball stays in play.
    private static int RallyLength(Policy policy)
    {
        const int Rallies = 100;
        var game = new Pong();
        game.Seed(1);
        float[][] actions = { new float[1], new float[1] };
        int total = 0;
        for (int rally = 0; rally < Rallies; rally++)
        {
            game.Reset();
            while (!game.IsEnd() && !game.IsTruncated())
            {
                for (int actor = 0; actor < 2; actor++) policy.Act(game.CurrentState(actor), actions[actor]);
                game.Step(actions);
            }
            total += game.CurrentStep();
        }
        return total / Rallies;
    }
}
