import { Command } from 'commander';
import { type HandoverOptions, handOver, withHandoverFlags } from './handover.ts';

export const command: Command = withHandoverFlags(new Command('hand-back'), 'the namespace of the name')
  .summary('return an adopted NLB to the controller that it came from')
  .description(
    'Undoes "berth adopt" for one Service, finished or not. The Service keeps its NLB, and traffic goes on flowing. ' +
      'It uses your own rights, and can be interrupted and run again. ' +
      'AWS Load Balancer Controller remembers tags, so it waits 20 minutes, or until you restart that controller.',
  )
  .argument('<service>', 'NAME or NAMESPACE/NAME')
  .action((name: string, options: HandoverOptions) => handOver('hand-back', [name], options));

export const examples: string[] = ['berth hand-back shop/web --dry-run', 'berth hand-back shop/web'];
