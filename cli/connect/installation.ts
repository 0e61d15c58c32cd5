// Which stack, if any, serves a cluster.
import { isEqual } from 'es-toolkit';
import { credentialsTrouble } from '../../shared/aws/credentials.ts';
import { listInstallations, type Published, type SsmAccess } from '../../shared/aws/installations.ts';
import { asFailure } from '../../shared/core/failure.ts';
import { listSome } from '../../shared/core/text.ts';

export interface Installations {
  found: Published[];
  /** Why some stacks may be missing from `found`. */
  doubt?: string;
  /** One for each parameter that was skipped. */
  warnings?: string[];
}

/** Give up early: a VPC that reaches AWS only through endpoints may have no endpoint for Parameter Store. */
const RETRY_FOR_MS = 3000;

/** Never throws, because a command can go by its flags instead. `stack` is a stack's name, or false for none. */
export async function findInstallations(
  aws: SsmAccess,
  clusterName: string,
  stack?: string | false,
): Promise<Installations> {
  if (stack === false) return { found: [] };
  try {
    const deadline = aws.clock.now() + RETRY_FOR_MS;
    const { found, warnings } = await listInstallations({ ...aws, deadline }, clusterName);
    return { found: found.filter((each) => !stack || [each.name, each.stackName].includes(stack)), warnings };
  } catch (error) {
    const failure = asFailure(error);
    // The next AWS call fails on the same credentials, and reports them.
    if (credentialsTrouble(failure)) return { found: [] };
    return {
      found: [],
      doubt: `The stack's settings could not be read with ssm:GetParametersByPath (${failure.message})`,
    };
  }
}

/** Chooses the stack that serves the VPC. A controller's stack wins over a sweeper's. */
export function chooseInstallation(
  { found, doubt }: Installations,
  vpcId: string,
): { installation?: Published; doubt?: string } {
  const here = found.filter(({ settings }) => settings.vpcId === vpcId);
  const controllers = here.filter(({ settings }) => settings.mode === 'controller');
  const [first, ...others] = controllers.length > 0 ? controllers : here;
  if (!first) {
    const elsewhere = found.map(({ name, settings }) => `${name} serves ${settings.vpcId}`);
    return { doubt: found.length > 0 ? `No stack serves ${vpcId}: ${listSome(elsewhere)}` : doubt };
  }
  if (others.every(({ settings }) => isEqual(settings, first.settings))) return { installation: first };
  const names = listSome([first, ...others].map(({ name }) => name));
  return { doubt: `The stacks ${names} serve ${vpcId} with different settings, and --stack chooses one` };
}
