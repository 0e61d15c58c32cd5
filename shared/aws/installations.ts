import { GetParametersByPathCommand, type SSMClient } from '@aws-sdk/client-ssm';
import { attempt } from 'es-toolkit';
import * as z from 'zod';
import { Failure, messageOf } from '../core/failure.ts';
import { type Installation, installationsPath } from '../core/installation.ts';
import type { CallContext } from '../core/retry.ts';
import { parseSettings } from '../core/settings.ts';
import { allPages } from './call.ts';

export type SsmAccess = CallContext & { ssm: SSMClient };

export interface Published extends Installation {
  publishedAt: number;
}

const schema = z.object({
  name: z.string(),
  version: z.string(),
  settings: z.unknown(),
  stackName: z.string().optional(),
  metricStack: z.string().optional(),
  deadLetterQueueUrls: z.array(z.string()),
});

/**
 * The stacks for clusters of this name in the region, and a warning for each parameter that cannot be read. A stack of
 * a later version may have settings that this version refuses. Throws if there are only such stacks.
 */
export async function listInstallations(
  aws: SsmAccess,
  clusterName: string,
): Promise<{ found: Published[]; warnings: string[] }> {
  const Path = installationsPath(clusterName);
  const pages = await allPages(aws, aws.ssm, GetParametersByPathCommand, { Path });
  const found: Published[] = [];
  const warnings: string[] = [];
  let refusal: Failure | undefined;
  for (const { Name, Value = '', LastModifiedDate } of pages.flatMap(({ Parameters = [] }) => Parameters)) {
    const { data } = schema.safeParse(attempt((): unknown => JSON.parse(Value))[1]);
    const [error, settings] = attempt(() => parseSettings(data?.settings));
    if (!data) {
      warnings.push(
        `Skipped the parameter ${Name}, which holds no stack's settings. Delete it, or deploy its stack again`,
      );
    } else if (!settings) {
      refusal ??= new Failure('blocked', `In the parameter ${Name}, ${messageOf(error)}`);
      warnings.push(
        `Skipped the parameter ${Name}: ${messageOf(error)}. Use berth ${data.version}, as its stack does`,
      );
    } else if (settings.clusterName === clusterName) {
      found.push({ ...data, settings, publishedAt: LastModifiedDate?.getTime() ?? 0 });
    }
  }
  if (refusal && found.length === 0) throw refusal;
  return { found, warnings };
}
