import { perStage } from './stage.ts';

/** When an admission policy began to refuse a part of the class change. A history has at most one. */
export const policyOf = perStage(() => ({ since: Infinity }));
