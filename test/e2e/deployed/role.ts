import { runUnsafeSimulation } from '@cloud-copilot/iam-simulate';
import { ACCOUNT } from '../harness/moto.ts';
import type { IamRequest } from './iam-requests.ts';
import type { Properties, Template } from './template.ts';

/** A role, checked by an offline evaluator of IAM policies. */
export class Role {
  private readonly arn: string;
  private readonly statements: Properties[];
  private readonly used = new Set<string>();

  constructor(arn: string, statements: Properties[]) {
    this.arn = arn;
    this.statements = statements;
  }

  static of(template: Template, arn: string): Role {
    const role = template.all('IAM::Role').find(({ logicalId }) => template.arnOf(logicalId) === arn)!;
    if (role.ManagedPolicyArns) throw new Error(`${arn} has managed policies, which cannot be read offline`);
    const attached = [...template.all('IAM::Policy'), ...template.all('IAM::ManagedPolicy')].filter(
      ({ Roles }) => Roles.includes(role.logicalId),
    );
    return new Role(
      arn,
      [...attached, ...(role.Policies ?? [])].flatMap((each) => each.PolicyDocument.Statement),
    );
  }

  allows(request: IamRequest): boolean {
    return this.evaluate(this.statements, request);
  }

  /** As `allows`, and notes which statements' grants the request has used. */
  authorize(request: IamRequest): boolean {
    if (!this.allows(request)) return false;
    for (const statement of this.statements) {
      if (this.evaluate([statement], request)) this.used.add(`${statement.Sid} ${request.action}`);
    }
    return true;
  }

  /** Each action of each statement that no request has used, as `Sid action`. */
  unusedGrants(): string[] {
    return this.statements
      .filter(({ Effect }) => Effect === 'Allow')
      .flatMap(({ Sid, Action }) => [Action].flat().map((action) => `${Sid} ${action}`))
      .filter((grant) => !this.used.has(grant));
  }

  // The checked simulation drops the request when its data lacks an action's resource type, as for AddTags.
  private evaluate(Statement: Properties[], { action, resource, context }: IamRequest): boolean {
    const result = runUnsafeSimulation(
      {
        request: {
          principal: this.arn,
          action,
          resource: { resource, accountId: ACCOUNT },
          contextVariables: context,
        },
        identityPolicies: [{ name: 'role', policy: { Version: '2012-10-17', Statement } }],
        serviceControlPolicies: [],
        resourceControlPolicies: [],
      },
      {},
    );
    return result === 'Allowed';
  }
}
