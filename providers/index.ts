import { directory, environment, file } from './local.ts'
import { configMaps, secrets } from './kubernetes.ts'

export default [file, directory, environment, secrets, configMaps]
