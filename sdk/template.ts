// Templates for the names of targets, such as `shop-${table}`.

const VARIABLE = /\$\{([^}]*)\}/g

/** For a setting's `check`: says what is wrong with a template that may use these variables. */
export function templateProblem(template: string, variables: readonly string[]): string | undefined {
  const unknown = [...template.matchAll(VARIABLE)].find(([, name = '']) => !variables.includes(name))
  if (unknown) return `${unknown[0]} is not one of ${variables.map((name) => `\${${name}}`).join(', ')}`
  return template.replace(VARIABLE, '').includes('${') ? 'A "${" is not closed' : undefined
}

/** Values go in as they are, and are not searched for variables in turn. */
export function fillTemplate(template: string, valueOf: (variable: string) => string): string {
  return template.replace(VARIABLE, (_, variable: string) => valueOf(variable))
}
