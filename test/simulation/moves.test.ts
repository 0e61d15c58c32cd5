import { expect, test } from '@jest/globals';
import { run } from './run.ts';
import { movesAtEveryWrite } from './scripted/moves.ts';

// `npm run simulate -- --moves` runs every story with every mishap.
test('a move with Elastic IPs is killed at each of its writes, and the same command finishes it', async () => {
  const killed = [];
  for await (const { history, point } of movesAtEveryWrite(
    { pair: 'Elastic IPs', across: true, weights: [100] },
    ['nothing else happens'],
  )) {
    const { violation, commands } = await run(history);
    expect([point, violation, commands.at(-1)!.outcome]).toEqual([
      point,
      undefined,
      expect.stringMatching(/^(done|killed)$/),
    ]);
    if (commands[0]!.outcome === 'killed') killed.push(point);
  }
  expect(killed.length).toBeGreaterThan(8);
});
