import type { Stage } from './stage.ts';

/** Shows each of berth's writes to the stage's observers, at the moment when it takes effect. */
export function reportWrites(stage: Stage) {
  stage.cloud.intercept((call, proceed) =>
    call.write
      ? stage.observe({ by: stage.actors.get(call.caller)!, what: call.action, call }, proceed)
      : proceed(),
  );
  stage.onCluster.push(({ cluster }) =>
    cluster.intercept((request, proceed) => {
      const { method, path, caller } = request;
      const by = stage.actors.get(caller)!;
      // The in-memory API server gives an operator's rights to the caller of this name.
      if (by.role !== 'stack') request.caller = 'operator';
      if (method === 'GET' || /\/events|accessreviews|dryRun/.test(path)) return proceed();
      const service = /\/services\/([^/]+)/.exec(path)?.[1];
      return stage.observe({ by, what: `${method} ${path}`, service }, proceed);
    }),
  );
}
