using System;

namespace Sparring
{
    /// <summary>
    /// The books of one game whose actors all act together. Each step is <see cref="ReadRequests"/>,
    /// <see cref="Act"/> and, once the game is resolved, <see cref="ReadOutcomes"/>. The caller resets the game.
    /// </summary>
    internal sealed class LockStep
    {
        public readonly BoundGame Game;

        /// <summary>What each actor last did. An actor that is out has zeros.</summary>
        public readonly float[][] Actions;

        /// <summary>The step at which an episode is cut short.</summary>
        public int MaxStepHorizon;

        private const int NoRow = -1;

        private readonly int stateSize;
        private readonly int actionSize;
        private readonly int maskSize;
        private readonly int firstSlot;
        private readonly bool[] playing;
        private readonly int[] outcomeRows;

        /// <param name="game">The game.</param>
        /// <param name="actors">How many actors it has.</param>
        /// <param name="stateSize">The length of each state.</param>
        /// <param name="actionSize">The number of continuous values plus the number of branches.</param>
        /// <param name="maskSize">The sum of the branches' sizes.</param>
        /// <param name="maxStepHorizon">The step at which an episode is cut short.</param>
        /// <param name="firstSlot">The slot of actor 0. The others follow it.</param>
        public LockStep(
            BoundGame game, int actors, int stateSize, int actionSize, int maskSize, int maxStepHorizon, int firstSlot = 0)
        {
            Game = game;
            MaxStepHorizon = maxStepHorizon;
            this.stateSize = stateSize;
            this.actionSize = actionSize;
            this.maskSize = maskSize;
            this.firstSlot = firstSlot;
            playing = new bool[actors];
            outcomeRows = new int[actors];
            Actions = new float[actors][];
            for (int actor = 0; actor < actors; actor++) Actions[actor] = new float[actionSize];
        }

        /// <summary>Appends the slot, state and mask of each actor that is in play.</summary>
        /// <param name="requests">Where the rows go.</param>
        /// <param name="unchanged">
        /// The last outcomes, if the game has not moved since. States are then copied, not asked for twice.
        /// </param>
        public void ReadRequests(Rows requests, Rows unchanged = null)
        {
            int firstRow = requests.Count;
            for (int actor = 0; actor < playing.Length; actor++)
            {
                playing[actor] = !IsOut(actor);
                if (!playing[actor]) continue;

                int row = requests.Count++;
                requests.Slots[row] = firstSlot + actor;
                int known = unchanged == null ? NoRow : outcomeRows[actor];
                if (known == NoRow)
                {
                    ReadState(actor, requests, row);
                    ReadMask(actor, requests, row);
                    continue;
                }
                Copy(unchanged.States, known * stateSize, requests.States, row * stateSize, stateSize);
                if (Game.ActionMask != null)
                {
                    Array.Copy(unchanged.Masks, known * maskSize, requests.Masks, row * maskSize, maskSize);
                }
            }
            if (requests.Count == firstRow)
            {
                throw new BadGameException(
                    $"{Game.Name}.IsActorEnd is true for every actor, so nobody can act. Reset must bring an actor back.");
            }
        }

        /// <summary>Steps the game with one row of actions for each of the last requests.</summary>
        /// <returns>The row after the last one used.</returns>
        public int Act(float[] actions, int firstRow = 0)
        {
            int row = firstRow;
            for (int actor = 0; actor < playing.Length; actor++)
            {
                if (playing[actor]) Copy(actions, row++ * actionSize, Actions[actor], 0, actionSize);
                else Array.Clear(Actions[actor], 0, actionSize);
            }
            Game.Step(Actions);
            return row;
        }

        /// <summary>Appends what came of the step for each actor that acted, in the order of the requests.</summary>
        /// <returns>Whether the game is over and should be reset.</returns>
        public bool ReadOutcomes(Rows outcomes)
        {
            bool timeIsUp = Game.IsTruncated != null && Game.IsTruncated();
            bool ended = Game.IsEnd() && !timeIsUp;
            bool cutShort = timeIsUp || Game.CurrentStep() >= MaxStepHorizon;
            bool everyoneIsOut = true;
            for (int actor = 0; actor < playing.Length; actor++)
            {
                bool isOut = IsOut(actor);
                everyoneIsOut &= isOut;
                outcomeRows[actor] = NoRow;
                if (!playing[actor]) continue;

                int row = outcomes.Count++;
                bool terminated = ended || isOut;
                outcomes.Slots[row] = firstSlot + actor;
                outcomes.Rewards[row] = Game.LastReward(actor);
                outcomes.Terminated[row] = terminated;
                outcomes.Truncated[row] = cutShort && !terminated;
                ReadState(actor, outcomes, row);
                if (terminated) continue; // Nothing follows, so the game need not have a mask.

                ReadMask(actor, outcomes, row);
                outcomeRows[actor] = row;
            }
            return ended || cutShort || everyoneIsOut;
        }

        private bool IsOut(int actor) => Game.IsActorEnd != null && Game.IsActorEnd(actor);

        private void ReadState(int actor, Rows rows, int row)
        {
            float[] state = Game.CurrentState(actor);
            if (state == null || state.Length != stateSize) throw WrongLength("CurrentState", actor, state, stateSize);
            Copy(state, 0, rows.States, row * stateSize, stateSize);
        }

        private void ReadMask(int actor, Rows rows, int row)
        {
            if (Game.ActionMask == null || maskSize == 0) return;
            bool[] mask = Game.ActionMask(actor);
            if (mask == null || mask.Length != maskSize) throw WrongLength("ActionMask", actor, mask, maskSize);
            Array.Copy(mask, 0, rows.Masks, row * maskSize, maskSize);
        }

        private BadGameException WrongLength(string method, int actor, Array given, int expected)
        {
            string found = given == null ? "null" : $"{given.Length} values";
            return new BadGameException(
                $"{Game.Name}.{method} returned {found} for actor {actor} at step {Game.CurrentStep()}, "
                + $"but it must always return {expected} values.");
        }

        // Rows are mostly a few numbers long, and for those Array.Copy costs more than it saves.
        private static void Copy(float[] source, int from, float[] target, int to, int length)
        {
            if (length > 16) Array.Copy(source, from, target, to, length);
            else for (int i = 0; i < length; i++) target[to + i] = source[from + i];
        }
    }
}
