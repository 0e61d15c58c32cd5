import { Command } from 'commander';
import { randomUUID } from 'node:crypto';
import { MINUTE } from '../shared/clock.ts';
import { localHandlers } from '../shared/local/handlers.ts';
import { LocalStack } from '../shared/local/stack.ts';
import { hintMessage } from '../shared/messages.ts';
import { resourcesOf } from '../shared/model/retirement.ts';
import { describeRef } from '../shared/model/steps.ts';
import { orphanHints, survey } from '../shared/sweep/sweep.ts';
import { printable, stderrLog } from './log.ts';
import { graceOption, withTarget, type CommonOptions } from './options.ts';
import { openSession } from './session.ts';

async function sweep(options: CommonOptions & { delete?: boolean }): Promise<void> {
  const log = stderrLog();
  const { runtime, budget } = await openSession(options, log);
  const result = await survey(runtime, budget);
  for (const { owned, fate } of result.findings) {
    for (const { on } of resourcesOf(owned))
      console.log(printable(`${fate.action}: ${describeRef(on)}: ${fate.why}`));
  }
  if (options.delete) {
    const id = randomUUID();
    const stack = new LocalStack({ ...budget, log, handlers: (ports) => localHandlers(runtime, ports) });
    await stack.work.send(orphanHints(result, id).map((hint) => hintMessage(hint, id, Date.now())));
    while (!stack.isIdle(MINUTE) && !budget.signal.aborted) await budget.clock.sleep(50);
    await stack.stop();
  }
  if (result.failure) throw result.failure;
}

export const command: Command = withTarget(new Command('sweep'))
  .summary('report, or remove, load balancers whose Service is gone')
  .option('--delete', 'remove the orphans instead of only reporting them')
  .addOption(graceOption())
  .action(sweep);
