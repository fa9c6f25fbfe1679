import { basename, resolve } from 'node:path'
import { FatalError } from '../../sdk/index.ts'

export type ScaffoldKind = 'sink' | 'transform'

export interface PluginNames {
  /** `order-log` */
  readonly package: string
  /** `OrderLogSink`, which configs use. */
  readonly plugin: string
}

const LONGEST_NAME = 100

/** Derives both names from the last part of the folder's path, in whichever case it is written. */
export function namesFor(kind: ScaffoldKind, folder: string): PluginNames {
  const name = basename(resolve(folder))
  if (name.length > LONGEST_NAME || !/^[a-z][a-z\d]*([-_.][a-z\d]+)*$/i.test(name)) {
    throw new FatalError(`${JSON.stringify(name)} cannot name a package`, {
      hint: 'Start with a letter, and use letters, digits and hyphens, as in order-log.',
    })
  }
  if (name.toLowerCase() === 'penstock') {
    throw new FatalError('A package named penstock could not import penstock/sdk', { hint: 'Choose another name.' })
  }
  const words = name.split(/[-_.]|(?<=[a-z\d])(?=[A-Z])/)
  const plugin = words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join('')
  return {
    package: words.join('-').toLowerCase(),
    plugin: kind === 'sink' && !plugin.endsWith('Sink') ? `${plugin}Sink` : plugin,
  }
}
