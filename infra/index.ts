export { Berth, type BerthFunctions } from './berth.ts';
export type { BerthProps } from './props.ts';
export type { Queues } from './queues.ts';
export { BerthStack } from './stack.ts';
