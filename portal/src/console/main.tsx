import { mount } from '../mount.js';
import { Console } from './console.js';
import '../styles/console.css';

mount(<Console />);
