using System;
using System.Diagnostics;
using System.Linq;
using System.Threading;

namespace Sparring.GameHost
{
    /// <summary>All copies of one game, stepped by one call from Python.</summary>
    public sealed class Copies
    {
        private const int MostFramesInAStep = 1000000;
        private const int PollsBeforeSleeping = 1000;

        private readonly BoundGame[] games;
        private LockStep[] books;
        private Rows requests, outcomes;
        private float[] actions;
        private int actors;

        /// <summary>Creates the copies, and resets the first: a game may know its sizes only then.</summary>
        public Copies(Type type, Arguments arguments, int count)
        {
            games = new BoundGame[count];
            for (int copy = 0; copy < count; copy++) games[copy] = new BoundGame(arguments.Create(type));
            First.Seed?.Invoke(0);
            First.Reset();
        }

        public string Name => First.Name;

        public int? NumberOfActor => First.NumberOfActor;

        public int[] Branches => First.Branches;

        public int? ContinuousActions => First.ContinuousActions;

        public float[] ActionLow => First.ActionLow;

        public float[] ActionHigh => First.ActionHigh;

        public int PictureWidth => First.Draw == null ? 0 : First.PictureWidth ?? 0;

        public int PictureHeight => First.Draw == null ? 0 : First.PictureHeight ?? 0;

        /// <summary>How long a step may stay unresolved.</summary>
        public double PatienceSeconds { get; set; }

        public Pinned Actions => new Pinned(actions);

        public PinnedRows Requests => new PinnedRows(requests);

        public PinnedRows Outcomes => new PinnedRows(outcomes);

        private BoundGame First => games[0];

        /// <summary>The length of the state of the first actor in play.</summary>
        public int StateSize(int actorCount)
        {
            int actor = Enumerable.Range(0, actorCount).FirstOrDefault(i => First.IsActorEnd == null || !First.IsActorEnd(i));
            float[] state = First.CurrentState(actor);
            if (state != null && state.Length > 0) return state.Length;
            throw new BadGameException(
                $"{Name}.CurrentState returned {(state == null ? "null" : "no values")} for actor {actor} after Reset.");
        }

        public void Allocate(int actorCount, int stateSize, int actionSize, int maskSize, int maxStepHorizon)
        {
            actors = actorCount;
            int capacity = checked(games.Length * actors);
            requests = new Rows(capacity, stateSize, maskSize);
            outcomes = new Rows(capacity, stateSize, maskSize);
            actions = new float[checked(capacity * actionSize)];
            books = games
                .Select((game, copy) => new LockStep(game, actors, stateSize, actionSize, maskSize, maxStepHorizon, copy * actors))
                .ToArray();
        }

        /// <returns>The number of requests.</returns>
        public int Reset(int[] seeds)
        {
            requests.Count = 0;
            for (int copy = 0; copy < games.Length; copy++)
            {
                games[copy].Seed?.Invoke(seeds[copy]);
                games[copy].Reset();
                books[copy].ReadRequests(requests);
            }
            return requests.Count;
        }

        /// <summary>Plays the actions. Each request gets its outcome, and finished games start again.</summary>
        /// <returns>The number of new requests.</returns>
        public int Step()
        {
            requests.Count = outcomes.Count = 0;
            int row = 0;
            foreach (LockStep book in books)
            {
                row = book.Act(actions, row);
                if (!book.Game.IsResolved()) Resolve(book.Game);
                bool over = book.ReadOutcomes(outcomes);
                if (over) book.Game.Reset();
                book.ReadRequests(requests, over ? null : outcomes);
            }
            return requests.Count;
        }

        /// <summary>By slot.</summary>
        public Pinned Teams() => new Pinned(
            games.SelectMany(game => Enumerable.Range(0, actors).Select(actor => (long)(game.Team?.Invoke(actor) ?? actor))).ToArray());

        public Pinned Draw(int bytes)
        {
            var rgb = new byte[bytes];
            First.Draw(rgb);
            return new Pinned(rgb);
        }

        public void Close()
        {
            foreach (BoundGame game in games) (game.Target as IDisposable)?.Dispose();
        }

        private void Resolve(BoundGame game)
        {
            long deadline = Stopwatch.GetTimestamp() + (long)(PatienceSeconds * Stopwatch.Frequency);
            int frames = 0;
            while (frames < MostFramesInAStep && Stopwatch.GetTimestamp() < deadline)
            {
                frames++;
                if (game.Advance != null) game.Advance();
                else if (frames > PollsBeforeSleeping) Thread.Sleep(1); // Perhaps another thread is at work.
                if (game.IsResolved()) return;
            }
            throw new BadGameException(game.Advance == null
                ? $"{Name}.IsResolved stayed false for {PatienceSeconds} s after Step. Nothing runs frames here: "
                    + "add a public void Advance() that plays one frame, or return true."
                : $"{Name}.IsResolved stayed false after Step and {frames} calls to Advance. It must become true.");
        }
    }
}
