import { perStage } from './stage.ts';

/** When somebody last gave an NLB something that berth does not model, by its ARN. `quota` is for the whole account. */
export const unmodelledSince = perStage(() => new Map<string, number>());
