// Scenery whose light is already known.
#include "air.glsl"

uniform float flicker;
in vec3 position, steady, flickering;
out vec3 shade;

void main() {
    gl_Position = camera * vec4(position, 1.0);
    shade = exposed(fogged(steady + flicker * flickering, position));
}
