// The pipeline for an owner that berth serves: observe, plan, apply, and say what happened.
import { apply } from '../aws/apply.ts';
import { type Result, widened } from '../model/work.ts';
import { conclude } from './conclude.ts';
import type { LiveContext, Source } from './context.ts';
import { isUnlisted, NOT_LISTED } from './guards.ts';
import { resultOf, thrown } from './outcome.ts';
import { assessAsNeeded, lookBriefly, turnAwayEarly } from './shortcuts.ts';

/** Makes AWS match the owner. It looks only as far as the work asks, unless that shows the need for more. */
export async function reconcileOwner(context: LiveContext, source: Source): Promise<Result> {
  const attempt = <T>(within: LiveContext, work: Promise<T>): Promise<T | Result> =>
    work.catch((error: unknown) => resultOf(within, thrown(within, error), source.intent.facts.reported));
  const brief = await attempt(context, lookBriefly(context, source));
  if (brief) return brief;
  const full = { ...context, work: widened(context.work) };
  return attempt(full, ensure(full, source));
}

async function ensure(context: LiveContext, source: Source): Promise<Result> {
  const early = await turnAwayEarly(context, source);
  if (early) return early;

  const intent = await source.confirm();
  const assessment = await assessAsNeeded(context, intent);
  if (isUnlisted(assessment.plan)) {
    return resultOf(context, { kind: 'waiting', cause: NOT_LISTED }, intent.facts.reported);
  }

  const afterClaim = await source.claim(assessment);
  const applied = await apply(context.inventory.aws, assessment.plan.steps, context.log);
  const { status, next } = await conclude(context, assessment, applied);
  return { status, next: [...afterClaim, ...next] };
}
