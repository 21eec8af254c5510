#version 330 core
in float level;
out vec4 colour;
void main() {
    colour = vec4(mix(vec3(0.35, 0.62, 0.95), vec3(1.0, 0.82, 0.36), level), 1.0);
}
