using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

namespace Sparring
{
    /// <summary>Any object with the seven methods, as delegates. An optional member that it lacks is null.</summary>
    internal sealed class BoundGame
    {
        public const int RequiredMethods = 7;

        public readonly object Target;

        public readonly Action<float[][]> Step;
        public readonly Func<int, float> LastReward;
        public readonly Func<int, float[]> CurrentState;
        public readonly Func<int> CurrentStep;
        public readonly Func<bool> IsEnd;
        public readonly Func<bool> IsResolved;
        public readonly Action Reset;

        public readonly Func<int, bool[]> ActionMask;
        public readonly Func<bool> IsTruncated;
        public readonly Func<int, bool> IsActorEnd;
        public readonly Func<int, int> Team;
        public readonly Action<int> Seed;
        public readonly Action Advance;
        public readonly Action<byte[]> Draw;

        private static readonly ConditionalWeakTable<Type, Members> MembersByType =
            new ConditionalWeakTable<Type, Members>();

        private readonly Members members;

        public BoundGame(object game)
        {
            if (game == null) throw new ArgumentNullException(nameof(game));
            Target = game;
            members = MembersOf(game.GetType());

            Step = members.Bind<Action<float[][]>>(game, "Step");
            LastReward = members.Bind<Func<int, float>>(game, "LastReward", actorIsOptional: true);
            CurrentState = members.Bind<Func<int, float[]>>(game, "CurrentState", actorIsOptional: true);
            CurrentStep = members.Bind<Func<int>>(game, "CurrentStep");
            IsEnd = members.Bind<Func<bool>>(game, "IsEnd");
            IsResolved = members.Bind<Func<bool>>(game, "IsResolved");
            Reset = members.Bind<Action>(game, "Reset");
            List<string> missing = MissingMethods(game.GetType());
            if (missing.Count > 0) throw new BadGameException($"{Name} lacks {string.Join(", ", missing)}.");

            ActionMask = members.Bind<Func<int, bool[]>>(game, "ActionMask", actorIsOptional: true);
            IsTruncated = members.Bind<Func<bool>>(game, "IsTruncated");
            IsActorEnd = members.Bind<Func<int, bool>>(game, "IsActorEnd");
            Team = members.Bind<Func<int, int>>(game, "Team");
            Seed = members.Bind<Action<int>>(game, "Seed");
            Advance = members.Bind<Action>(game, "Advance");
            Draw = members.Bind<Action<byte[]>>(game, "Draw");

            // Ignoring these would spoil training silently. The other names are common enough to mean something else.
            RefuseNearMiss(ActionMask, "ActionMask", "bool[] ActionMask(int actor)");
            RefuseNearMiss(IsTruncated, "IsTruncated", "bool IsTruncated()");
            RefuseNearMiss(IsActorEnd, "IsActorEnd", "bool IsActorEnd(int actor)");
        }

        public string Name => Target.GetType().Name;

        public int? NumberOfActor => (int?)members.Read<int>(Target, "NumberOfActor");

        public int? ContinuousActions => (int?)members.Read<int>(Target, "ContinuousActions");

        public float[] ActionLow => (float[])members.Read<float[]>(Target, "ActionLow");

        public float[] ActionHigh => (float[])members.Read<float[]>(Target, "ActionHigh");

        public int? PictureWidth => (int?)members.Read<int>(Target, "PictureWidth");

        public int? PictureHeight => (int?)members.Read<int>(Target, "PictureHeight");

        /// <summary>From DiscreteBranches or DiscreteActions. Null if the game declares neither.</summary>
        public int[] Branches
        {
            get
            {
                var branches = (int[])members.Read<int[]>(Target, "DiscreteBranches");
                var choices = (int?)members.Read<int>(Target, "DiscreteActions") ?? 0;
                return branches ?? (choices == 0 ? null : new[] { choices });
            }
        }

        /// <summary>The signatures of those of the seven methods that the type lacks.</summary>
        public static List<string> MissingMethods(Type type)
        {
            Members members = MembersOf(type);
            var missing = new List<string>();
            if (members.Find("Step", typeof(Action<float[][]>)) == null) missing.Add("void Step(float[][] actions)");
            if (members.Find("LastReward", typeof(Func<int, float>), true) == null) missing.Add("float LastReward(int actor)");
            if (members.Find("CurrentState", typeof(Func<int, float[]>), true) == null) missing.Add("float[] CurrentState(int actor)");
            if (members.Find("CurrentStep", typeof(Func<int>)) == null) missing.Add("int CurrentStep()");
            if (members.Find("IsEnd", typeof(Func<bool>)) == null) missing.Add("bool IsEnd()");
            if (members.Find("IsResolved", typeof(Func<bool>)) == null) missing.Add("bool IsResolved()");
            if (members.Find("Reset", typeof(Action)) == null) missing.Add("void Reset()");
            return missing;
        }

        private static Members MembersOf(Type type) => MembersByType.GetValue(type, key => new Members(key));

        private void RefuseNearMiss(Delegate bound, string name, string signature)
        {
            if (bound == null && members.Mentions(name))
            {
                throw new BadGameException($"{Name}.{name} must be declared as {signature}.");
            }
        }
    }
}
