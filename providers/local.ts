// Kafka's own config providers.
import { realpath } from 'node:fs/promises'
import { basename, isAbsolute, join, relative, resolve, sep } from 'node:path'
import { defineConfig, defineConfigProvider, list, string } from '../sdk/index.ts'

const PACKAGE = 'org.apache.kafka.common.config.provider'

const pathConfig = defineConfig({
  'allowed.paths': list({ doc: 'The folders that it may read. Empty allows all.', default: [] }),
})

function isInside(path: string, folder: string): boolean {
  const way = relative(folder, path)
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way)
}

/** Links are followed first, so that none leads out. */
async function isAllowed(path: string, allowed: readonly string[]): Promise<boolean> {
  if (allowed.length === 0) return true
  const follow = (given: string): Promise<string> => realpath(given.trim()).catch(() => resolve(given.trim()))
  const [target, folders] = await Promise.all([follow(path), Promise.all(allowed.map(follow))])
  return folders.some((folder) => isInside(target, folder))
}

export const file = defineConfigProvider({
  name: `${PACKAGE}.FileConfigProvider`,
  doc: 'Gives a key of a properties file.',
  config: pathConfig,
  create:
    (config, { readProperties }) =>
    async (path, key) => {
      if (path === '' || !(await isAllowed(path, config['allowed.paths']))) return undefined
      const values = await readProperties(path)
      return Object.hasOwn(values, key) ? values[key] : undefined
    },
})

export const directory = defineConfigProvider({
  name: `${PACKAGE}.DirectoryConfigProvider`,
  doc: 'Gives a whole file, less a final line end.',
  config: pathConfig,
  create:
    (config, { readText }) =>
    async (path, key) => {
      const wanted = join(path, key)
      if (path === '' || basename(wanted) !== key || !(await isAllowed(wanted, config['allowed.paths'])))
        return undefined
      const exists = await realpath(wanted).then(Boolean, () => false)
      return exists ? (await readText(wanted)).replace(/\r?\n$/, '') : undefined
    },
})

export const environment = defineConfigProvider({
  name: `${PACKAGE}.EnvVarConfigProvider`,
  doc: 'Gives a variable.',
  config: defineConfig({
    'allowlist.pattern': string({ doc: 'The variables that it may read, as a regular expression.', default: '.*' }),
  }),
  create(config, { variables }) {
    const allowed = new RegExp(`^(?:${config['allowlist.pattern']})$`)
    return (_path, key) => (allowed.test(key) && Object.hasOwn(variables, key) ? variables[key] : undefined)
  },
})
