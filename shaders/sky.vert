#include "air.glsl"

in vec3 position;
out vec3 shade;  // For sky.frag it is the direction instead.

void main() {
    gl_Position = camera * vec4(eye + position, 1.0);
    shade = FINE == 1 ? position : exposed(sky(normalize(position)));
}
