using System;
using UnityEngine;

namespace Sparring
{
    internal static class SceneGame
    {
        /// <summary>The chosen script, or else the game beside the component.</summary>
        public static IRLEnvironment Find(MonoBehaviour chosen, MonoBehaviour owner)
        {
            // Dragging an object into the field picks its first script, which may not be the game.
            MonoBehaviour place = chosen != null ? chosen : owner;
            if (place is IRLEnvironment game || place.TryGetComponent(out game)) return game;
            throw new InvalidOperationException(
                $"'{place.name}' has no script that implements IRLEnvironment. Set Environment to one that does.");
        }
    }
}
